find_package(spdlog REQUIRED)

add_library(opyard_loader STATIC
  deploy.cpp inspect.cpp live_deployment.cpp locations.cpp notices.cpp plugin_file.cpp staging.cpp
  stderr_log.cpp)
target_link_libraries(opyard_loader
  PUBLIC opyard_core opyard_manifest
  PRIVATE opyard_linking spdlog::spdlog ${CMAKE_DL_LIBS})
set_source_files_properties(locations.cpp PROPERTIES COMPILE_DEFINITIONS
  "OPYARD_PRIVATE_DIR=\"${OPYARD_PRIVATE_DIR}\";OPYARD_HELPER_NAME=\"opyard-helper\"")
