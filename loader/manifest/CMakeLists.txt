find_package(tomlplusplus 3.3 REQUIRED)

set(default_manifest_file ${PROJECT_SOURCE_DIR}/configs/default.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${default_manifest_file})
file(READ ${default_manifest_file} default_manifest)
configure_file(default_manifest.hpp.in default_manifest.hpp @ONLY)

add_library(opyard_manifest STATIC
  checker.cpp document.cpp drop_in_folder.cpp find_manifest.cpp includes.cpp manifest.cpp
  option_files.cpp paths.cpp plugin_list.cpp plugin_table.cpp text_file.cpp toml_limits.cpp)
target_include_directories(opyard_manifest PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(opyard_manifest
  PUBLIC opyard_support PRIVATE opyard_linking tomlplusplus::tomlplusplus)
