foreach(source faulty.c toy_device.c vendor.cpp)
  cmake_path(GET source STEM name)
  opyard_add_plugin(fixture_${name} ${source})
  set_target_properties(fixture_${name} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fixtures)
endforeach()

opyard_add_plugin(fixture_conform_chip chip/driver.c chip/kernels.c chip/plugin.c chip/programs.c)
set_target_properties(fixture_conform_chip PROPERTIES
  OUTPUT_NAME conform_chip LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fixtures)
target_compile_options(fixture_conform_chip PRIVATE -O2) # the tests wait for its loops
target_link_libraries(fixture_conform_chip PRIVATE m)

opyard_add_test(conform_test LABEL conform
  SOURCES chip_test.cpp conform_test.cpp custom_op_test.cpp delegate_test.cpp limits_test.cpp
    patterns_test.cpp
  LIBRARIES opyard_operator_fixture opyard_program nlohmann_json::nlohmann_json
  NEEDS opyard_cli fixture_conform_chip fixture_faulty fixture_toy_device fixture_vendor
    example_scale_shift example_dangling example_activations example_add_relu example_cube
    fixture_fuser replayer)
if(TARGET example_openblas)
  add_dependencies(conform_test example_openblas)
endif()
