add_compile_definitions(OY_NO_ACCESS_NOTES) # the host's reads are no kernel's
opyard_optimise_lightly()

add_subdirectory(system)
add_subdirectory(manifest)
add_subdirectory(plugin)

# The loader's part of libopyard.so, which program/ links.
add_library(opyard_runtime_api OBJECT reload_api.cpp runtime_api.cpp)
target_include_directories(opyard_runtime_api PUBLIC include)
target_link_libraries(opyard_runtime_api PUBLIC opyard_loader)
target_compile_definitions(opyard_runtime_api PRIVATE OPYARD_VERSION="${PROJECT_VERSION}")
install(DIRECTORY include/ DESTINATION include)
