find_package(spdlog REQUIRED)

add_library(opyard_loader STATIC
  deploy.cpp inspect.cpp live_deployment.cpp locations.cpp notices.cpp plugin_file.cpp staging.cpp
  stderr_log.cpp workload_request.cpp)
target_link_libraries(opyard_loader
  PUBLIC opyard_core opyard_manifest opyard_program
  PRIVATE opyard_linking spdlog::spdlog ${CMAKE_DL_LIBS})
set_source_files_properties(locations.cpp PROPERTIES COMPILE_DEFINITIONS
  "OPYARD_PRIVATE_DIR=\"${OPYARD_PRIVATE_DIR}\";OPYARD_HELPER_NAME=\"opyard-helper\"")

add_executable(opyard_helper helper_main.cpp)
target_link_libraries(opyard_helper PRIVATE opyard_loader)
set_target_properties(opyard_helper PROPERTIES
  OUTPUT_NAME opyard-helper
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${OPYARD_PRIVATE_DIR})
install(TARGETS opyard_helper RUNTIME DESTINATION ${OPYARD_PRIVATE_DIR})
