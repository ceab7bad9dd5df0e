add_compile_definitions(OY_NO_ACCESS_NOTES) # the host's reads are no kernel's

add_library(opyard_program STATIC workload_request.cpp)
target_link_libraries(opyard_program PUBLIC opyard_loader)
add_subdirectory(model)
add_subdirectory(formats)
add_subdirectory(passes)
add_subdirectory(run)

add_executable(opyard_helper helper_main.cpp)
target_link_libraries(opyard_helper PRIVATE opyard_program)
set_target_properties(opyard_helper PROPERTIES
  OUTPUT_NAME opyard-helper
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${OPYARD_PRIVATE_DIR})
install(TARGETS opyard_helper RUNTIME DESTINATION ${OPYARD_PRIVATE_DIR})

add_library(opyard SHARED program_api.cpp)
add_library(opyard::opyard ALIAS opyard)
target_include_directories(opyard PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/loader/include>
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(opyard PUBLIC opyard::plugin_api PRIVATE opyard_runtime_api opyard_program)
# It is never unmapped: plugins, tensors and thread-exit handlers point into it.
target_link_options(opyard PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map" "LINKER:-z,nodelete")
set_target_properties(opyard PROPERTIES SOVERSION 1)
add_dependencies(opyard opyard_helper)
install(TARGETS opyard EXPORT opyard LIBRARY DESTINATION lib)
install(DIRECTORY include/ DESTINATION include)
