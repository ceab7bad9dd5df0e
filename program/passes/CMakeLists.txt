target_sources(opyard_program PRIVATE
  aliases.cpp binding.cpp catalog.cpp composite_tracer.cpp constants.cpp coverage.cpp dtypes.cpp
  folded_matches.cpp functionalize.cpp fuse.cpp fusions.cpp host_nodes.cpp identities.cpp
  implicit_casts.cpp index_arithmetic.cpp input_needs.cpp layouts.cpp lower.cpp matcher.cpp
  memory_plan.cpp meta_call.cpp normalize.cpp out_call.cpp out_variants.cpp placement.cpp plan.cpp
  ranking.cpp rewrite.cpp safe_softmax.cpp scatters.cpp spare_dtypes.cpp state_writes.cpp)
add_subdirectory(delegation)
