add_custom_target(plugin_fixtures)

# plugin_fixture(<name> <source> [<definition>...]) builds tests/fixtures/lib<name>.so.
function(plugin_fixture name source)
  opyard_add_plugin(fixture_${name} fixtures/${source})
  target_compile_definitions(fixture_${name} PRIVATE ${ARGN})
  set_target_properties(fixture_${name} PROPERTIES OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fixtures SKIP_BUILD_RPATH ON)
  add_dependencies(plugin_fixtures fixture_${name})
endfunction()

plugin_fixture(puppet puppet.c)
plugin_fixture(edition1 edition.c EDITION=1)
plugin_fixture(edition2 edition.c EDITION=2)
plugin_fixture(resident1 edition.c EDITION=1 PLUGIN_FLAGS=0)
plugin_fixture(resident2 edition.c EDITION=2 PLUGIN_FLAGS=0)
plugin_fixture(typed typed.cpp)
plugin_fixture(not_a_plugin puppet.c oy_plugin_query=some_other_function)
plugin_fixture(lacks_symbol puppet.c NEEDS_DEPENDENCY)
plugin_fixture(lacks_library puppet.c NEEDS_DEPENDENCY)
target_link_libraries(fixture_lacks_library PRIVATE system_dependency)

add_executable(dlopen_host fixtures/dlopen_host.c)
target_include_directories(dlopen_host PRIVATE ${PROJECT_SOURCE_DIR}/loader/include)
target_link_libraries(dlopen_host PRIVATE opyard::plugin_api ${CMAKE_DL_LIBS})
add_dependencies(dlopen_host opyard)

opyard_add_test(plugin_test LABEL loader
  SOURCES audit_test.cpp hosting_test.cpp loading_test.cpp registration_test.cpp
  LIBRARIES opyard NEEDS plugin_fixtures dlopen_host opyard_aten opyard_meta)

opyard_add_test(reload_test LABEL loader SOURCES lifetime_test.cpp reload_test.cpp vendors_test.cpp
  LIBRARIES opyard NEEDS plugin_fixtures opyard_aten opyard_cpu opyard_meta)

opyard_add_test(faults_test LABEL loader SOURCES failing_allocator.cpp faults_test.cpp
  LIBRARIES opyard NEEDS plugin_fixtures)
