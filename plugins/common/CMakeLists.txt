# What all backends share. It is compiled into each plugin, and sees only the public plugin API.
add_library(opyard_plugin_common STATIC destination.cpp dtypes.cpp fail.cpp rules/range.cpp)
target_sources(opyard_plugin_common PRIVATE
  formats.cpp rules/attention.cpp rules/distance.cpp rules/lines.cpp rules/normalization.cpp)
target_sources(opyard_plugin_common PRIVATE
  rules/advanced_indexing.cpp rules/bags.cpp rules/indexing.cpp rules/random.cpp
  rules/rearrangements.cpp)
target_sources(opyard_plugin_common PRIVATE rules/convolution.cpp rules/window.cpp)
target_sources(opyard_plugin_common PRIVATE rules/pooling.cpp rules/resampling.cpp stencils.cpp)
target_sources(opyard_plugin_common PRIVATE patterns/attention.cpp patterns/layers.cpp)
target_include_directories(opyard_plugin_common PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(opyard_plugin_common PUBLIC opyard::plugin_api)
target_sources(opyard_plugin_common PRIVATE pointwise/rules.cpp)
target_compile_options(opyard_plugin_common PRIVATE -ffunction-sections -fdata-sections)
