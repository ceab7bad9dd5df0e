target_sources(opyard_program PRIVATE
  example_strides.cpp expression.cpp parse_expression.cpp recorded_dtypes.cpp wide_ints.cpp)
