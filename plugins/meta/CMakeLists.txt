opyard_add_bundled_plugin(meta
  factory.cpp
  indexing.cpp
  images.cpp
  matrix.cpp
  nonzero.cpp
  plugin.cpp
  pointwise.cpp
  random.cpp
  reductions.cpp)
target_link_libraries(opyard_meta PRIVATE opyard_plugin_common)
