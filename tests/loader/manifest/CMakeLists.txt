opyard_add_test(manifest_test LABEL loader
  SOURCES examples_test.cpp includes_test.cpp keys_test.cpp limits_test.cpp plugin_files_test.cpp
    sources_test.cpp
  LIBRARIES opyard_manifest)
