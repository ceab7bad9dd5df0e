# opencl_test.cpp is part of ../../opencl's tests, which have its device.
opyard_add_test(gradients_test LABEL plugins
  SOURCES cases.cpp coverage_test.cpp formulas_test.cpp rules_test.cpp
  LIBRARIES opyard_operator_fixture nlohmann_json::nlohmann_json
  NEEDS bundled_plugins)
