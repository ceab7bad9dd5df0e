add_library(opyard_graph STATIC
  arithmetic.cpp binding.cpp composite_tracer.cpp coverage.cpp example_strides.cpp executable.cpp
  expression.cpp folding.cpp input_layout.cpp inputs.cpp instance.cpp interpreter.cpp meta_call.cpp
  number.cpp out_call.cpp parse_expression.cpp plan.cpp recorded_dtypes.cpp reload_watch.cpp
  replay.cpp staging.cpp unpacking.cpp weights.cpp wide_ints.cpp workload.cpp lower/aliases.cpp
  lower/catalog.cpp lower/constants.cpp lower/dtypes.cpp lower/functionalize.cpp lower/fuse.cpp
  lower/fusions.cpp lower/identities.cpp lower/implicit_casts.cpp lower/input_needs.cpp
  lower/layouts.cpp lower/lower.cpp lower/matcher.cpp lower/memory_plan.cpp lower/normalize.cpp
  lower/out_variants.cpp lower/ranking.cpp lower/rewrite.cpp lower/scatters.cpp)
target_link_libraries(opyard_graph PUBLIC opyard_core)
