set(fixture_dir ${CMAKE_CURRENT_BINARY_DIR}/fixtures)
add_custom_target(system_fixtures)

# system_fixture(<name> <MODULE|SHARED|STATIC|OBJECT> <source> [<definition>...])
function(system_fixture name type source)
  add_library(system_${name} ${type} fixtures/${source})
  target_compile_definitions(system_${name} PRIVATE ${ARGN})
  set_target_properties(system_${name} PROPERTIES OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${fixture_dir} ARCHIVE_OUTPUT_DIRECTORY ${fixture_dir})
  add_dependencies(system_fixtures system_${name})
endfunction()

system_fixture(one MODULE library.c ANSWER=1)
system_fixture(two MODULE library.c ANSWER=2)
target_link_options(system_two PRIVATE LINKER:--hash-style=sysv)
system_fixture(archive STATIC library.c ANSWER=1)
system_fixture(object OBJECT library.c ANSWER=1)
system_fixture(mangled MODULE mangled.cpp)
system_fixture(undefined MODULE library.c ANSWER=from_dependency\(\))
system_fixture(dependency SHARED dependency.c)
system_fixture(dependent MODULE library.c ANSWER=from_dependency\(\))
target_link_libraries(system_dependent PRIVATE system_dependency)
set_target_properties(system_dependent PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/deps)

add_executable(system_child fixtures/child.cpp)
target_link_libraries(system_child PRIVATE opyard_system)
set_target_properties(system_child PROPERTIES
  OUTPUT_NAME child RUNTIME_OUTPUT_DIRECTORY ${fixture_dir})

opyard_add_test(system_test LABEL loader
  SOURCES atomic_file_test.cpp child_process_test.cpp cpu_features_test.cpp descriptor_test.cpp
  LIBRARIES opyard_system NEEDS system_child)
target_compile_definitions(system_test PRIVATE "FIXTURE_DIR=\"${fixture_dir}\"")
