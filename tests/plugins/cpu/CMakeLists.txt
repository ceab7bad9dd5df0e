find_package(OpenMP REQUIRED COMPONENTS CXX)

opyard_add_test(cpu_threads_test LABEL plugins
  SOURCES threads_test.cpp
  LIBRARIES opyard_operator_fixture ${OpenMP_CXX_LIBRARIES}
  NEEDS bundled_plugins)

# What no call can reach.
opyard_add_test(plugin_parts_test LABEL plugins
  SOURCES cpu_quota_test.cpp ${PROJECT_SOURCE_DIR}/plugins/cpu/cpu_quota.cpp
  LIBRARIES opyard_plugin_common)

add_subdirectory(fused)
