opyard_add_bundled_plugin(meta factory.cpp indexing.cpp plugin.cpp)
target_link_libraries(opyard_meta PRIVATE opyard_plugin_common)
