opyard_add_plugin(test_custom_op_adder adder.c)

opyard_add_test(custom_op_test LABEL core
  SOURCES backward_test.cpp definition_test.cpp impl_test.cpp plugin_test.cpp rules_test.cpp
  LIBRARIES opyard_autograd_fixture
  NEEDS test_custom_op_adder)
target_compile_definitions(custom_op_test PRIVATE
  OPYARD_ADDER="$<TARGET_FILE:test_custom_op_adder>")
