add_compile_definitions(OY_NO_ACCESS_NOTES) # the host's reads are no kernel's

add_subdirectory(system)
add_subdirectory(manifest)
add_subdirectory(plugin)
add_subdirectory(program)
add_subdirectory(tensor_file)

add_library(opyard SHARED program_api.cpp reload_api.cpp runtime_api.cpp)
add_library(opyard::opyard ALIAS opyard)
target_include_directories(opyard PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(opyard PUBLIC opyard::plugin_api PRIVATE opyard_loader)
target_compile_definitions(opyard PRIVATE OPYARD_VERSION="${PROJECT_VERSION}")
# It is never unmapped: plugins, tensors and thread-exit handlers point into it.
target_link_options(opyard PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" "LINKER:-z,nodelete")
set_target_properties(opyard PROPERTIES SOVERSION 1)
add_dependencies(opyard opyard_helper)
install(TARGETS opyard EXPORT opyard LIBRARY DESTINATION lib)
install(DIRECTORY include/ DESTINATION include)
