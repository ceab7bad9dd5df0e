target_sources(opyard_core PRIVATE
  arena.cpp device_names.cpp fake_shape.cpp fake_tensor.cpp generator.cpp geometry.cpp
  large_blocks.cpp placement.cpp tensor.cpp value.cpp)
