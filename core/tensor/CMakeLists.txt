target_sources(opyard_core PRIVATE
  arena.cpp device_names.cpp generator.cpp geometry.cpp large_blocks.cpp placement.cpp tensor.cpp
  value.cpp)
