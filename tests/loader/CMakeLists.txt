add_subdirectory(manifest)
add_subdirectory(plugin)
add_subdirectory(model) # after plugin, which has plugin_fixture()
add_subdirectory(system)
add_subdirectory(linking) # after system, which has its fixtures
