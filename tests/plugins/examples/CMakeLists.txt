opyard_add_test(examples_test LABEL examples
  SOURCES custom_ops_test.cpp examples_test.cpp training.cpp
  LIBRARIES opyard_operator_fixture NEEDS bundled_plugins example_train)
if(TARGET example_openblas)
  add_dependencies(examples_test example_openblas)
endif()
