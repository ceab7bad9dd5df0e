find_package(nlohmann_json REQUIRED)

opyard_add_plugin(rude rude.c)
set_target_properties(rude PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fixtures)

opyard_add_test(cli_test LABEL cli
  SOURCES call_test.cpp compatibility_test.cpp drift_test.cpp drop_ins_test.cpp files_test.cpp
    formats_test.cpp lock_test.cpp reports_test.cpp tables_test.cpp torch_test.cpp usage_test.cpp
  LIBRARIES opyard_lock nlohmann_json::nlohmann_json
  NEEDS opyard_cli plugin_fixtures dlopen_host example_dangling rude)
set_source_files_properties(usage_test.cpp PROPERTIES
  COMPILE_DEFINITIONS "CMAKE_PROGRAM=\"${CMAKE_COMMAND}\"")

add_subdirectory(conform)
add_subdirectory(gen)
add_subdirectory(new)
add_subdirectory(run)
