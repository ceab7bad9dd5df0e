opyard_add_test(linking_test LABEL loader
  SOURCES overwriting_test.cpp own_libraries_test.cpp residents_test.cpp shared_library_test.cpp
  LIBRARIES opyard_linking NEEDS system_fixtures system_child)
target_compile_definitions(linking_test PRIVATE
  "FIXTURE_DIR=\"$<TARGET_FILE_DIR:system_child>\";OBJECT_FILE=\"$<TARGET_OBJECTS:system_object>\"")
