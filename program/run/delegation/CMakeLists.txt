target_sources(opyard_program PRIVATE
  blob_cache.cpp blob_key.cpp compiled_part.cpp part_runner.cpp shared_weights.cpp shown_part.cpp)
target_compile_definitions(opyard_program PRIVATE OPYARD_VERSION="${PROJECT_VERSION}")
