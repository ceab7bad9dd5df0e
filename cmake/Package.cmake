# What other projects find opyard by: a CMake package and two pkg-config files. No installed file
# names the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)

set(package_dir lib/cmake/opyard)
set(package_files cmake/opyard-config.cmake plugin_api/cmake/OpyardGenerate.cmake
  plugin_api/cmake/OpyardPlugin.cmake plugin_api/cmake/plugin.map)
set(version_file ${PROJECT_BINARY_DIR}/${package_dir}/opyard-config-version.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMajorVersion)
install(FILES ${package_files} ${version_file} DESTINATION ${package_dir})
install(EXPORT opyard NAMESPACE opyard:: FILE opyard-targets.cmake DESTINATION ${package_dir})

# The build tree is a package too, so `opyard new` works before anything is installed.
foreach(package_file IN LISTS package_files)
  cmake_path(GET package_file FILENAME file_name)
  configure_file(${package_file} ${package_dir}/${file_name} COPYONLY)
endforeach()
export(EXPORT opyard NAMESPACE opyard::
  FILE ${PROJECT_BINARY_DIR}/${package_dir}/opyard-targets.cmake)

foreach(module opyard opyard-plugin)
  configure_file(cmake/${module}.pc.in cmake/${module}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/cmake/${module}.pc DESTINATION lib/pkgconfig)
endforeach()
