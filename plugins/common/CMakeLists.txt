# What all backends share. It is compiled into each plugin, and sees only the public plugin API.
add_library(opyard_plugin_common STATIC
  dtypes.cpp fail.cpp formats.cpp overlap.cpp random.cpp
  factory/range.cpp
  indexing/advanced_indexing.cpp indexing/indexing.cpp
  nn/attention.cpp nn/convolution.cpp nn/normalization.cpp nn/pooling.cpp nn/resampling.cpp
  nn/stencils.cpp nn/window.cpp
  patterns/attention.cpp patterns/layers.cpp
  pointwise/rules.cpp)
set_target_properties(opyard_plugin_common PROPERTIES OPYARD_UNITE_FOLDERS ON)
target_include_directories(opyard_plugin_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(opyard_plugin_common PUBLIC opyard::plugin_api)
target_compile_options(opyard_plugin_common PRIVATE -ffunction-sections -fdata-sections)
