# It runs single kernels, as `opyard conform` does, and so has the runtime linked in.
opyard_add_test(decompositions_test LABEL plugins
  SOURCES cases.cpp decompositions_test.cpp probe.cpp
  LIBRARIES opyard_runtime_api opyard_program opyard_operator_fixture
  NEEDS opyard_aten opyard_cpu opyard_meta)
