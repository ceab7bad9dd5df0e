opyard_add_test(fused_test LABEL plugins
  SOURCES ../fixture.cpp convolution_test.cpp fixture.cpp linear_test.cpp
  LIBRARIES opyard
  NEEDS opyard_aten opyard_cpu opyard_meta)
