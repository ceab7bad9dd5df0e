# A vendor's device with only the primitives. Other folders run programs and tools on it.
opyard_add_plugin(chip_plugin chip.c)
target_compile_options(chip_plugin PRIVATE -O1)
target_link_libraries(chip_plugin PRIVATE m)
set_target_properties(chip_plugin PROPERTIES
  OUTPUT_NAME chip LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/chip)

opyard_add_test(chip_test LABEL plugins
  SOURCES chip_test.cpp
  LIBRARIES opyard_operator_fixture
  NEEDS chip_plugin opyard_aten opyard_cpu opyard_meta opyard_cli)
