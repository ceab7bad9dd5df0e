file(GLOB template_files CONFIGURE_DEPENDS templates/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${template_files})
set(template_entries "")
foreach(template_file IN LISTS template_files)
  cmake_path(GET template_file FILENAME file_name)
  file(READ ${template_file} text)
  string(APPEND template_entries "      {\"${file_name}\", R\"template(${text})template\"},\n")
endforeach()
configure_file(templates.hpp.in templates.hpp @ONLY)

add_library(opyard_new STATIC name.cpp project.cpp)
target_include_directories(opyard_new PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(opyard_new PRIVATE opyard_core opyard_system)

# The sources compile as they are. This tells clang-tidy and editors how.
add_library(opyard_templates OBJECT EXCLUDE_FROM_ALL
  templates/async.c templates/async.cpp templates/delegate.c templates/delegate.cpp
  templates/device.c templates/device.cpp templates/overlay.c templates/overlay.cpp)
target_link_libraries(opyard_templates PRIVATE opyard::plugin_api)
set_source_files_properties(
  templates/async.cpp templates/delegate.cpp templates/device.cpp templates/overlay.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
