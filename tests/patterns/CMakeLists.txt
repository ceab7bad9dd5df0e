find_package(nlohmann_json REQUIRED)

opyard_add_test(pattern_test LABEL loader
  SOURCES bind_test.cpp dialect_test.cpp fusion_test.cpp
  LIBRARIES opyard_operator_fixture opyard_tensor_file
  NEEDS opyard_aten opyard_cpu opyard_meta)

opyard_add_plugin(fixture_fuser fuser.cpp)
set_target_properties(fixture_fuser PROPERTIES
  OUTPUT_NAME fuser LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fixtures)

opyard_add_test(lower_test LABEL cli
  SOURCES conform_test.cpp lower_test.cpp
  LIBRARIES opyard_operator_fixture opyard_tensor_file nlohmann_json::nlohmann_json
  NEEDS opyard_cli example_add_relu fixture_fuser)
if(TARGET example_openblas)
  add_dependencies(lower_test example_openblas)
endif()
