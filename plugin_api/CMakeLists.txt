add_library(opyard_plugin_api INTERFACE)
add_library(opyard::plugin_api ALIAS opyard_plugin_api)
target_include_directories(opyard_plugin_api INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
# CMake ignores the standard of a language that a project has not enabled.
target_compile_features(opyard_plugin_api INTERFACE c_std_11 cxx_std_20)
set_target_properties(opyard_plugin_api PROPERTIES EXPORT_NAME plugin_api)
install(TARGETS opyard_plugin_api EXPORT opyard INCLUDES DESTINATION include)
install(DIRECTORY include/ DESTINATION include)

include(cmake/OpyardGenerate.cmake)
include(cmake/OpyardPlugin.cmake)
