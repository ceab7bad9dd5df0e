opyard_add_test(fused_test LABEL plugins
  SOURCES convolution_test.cpp fixture.cpp linear_test.cpp
  LIBRARIES opyard_operator_fixture
  NEEDS opyard_aten opyard_cpu opyard_meta)
