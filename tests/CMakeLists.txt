find_package(GTest REQUIRED)
include(GoogleTest)
include(support/ThreadedTests.cmake)

if(OPYARD_SANITIZE MATCHES "address")
  opyard_compile_as_release() # ASan is for what the tests call; TSan must see their threads too
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_compile_options(-O0) # tests are compiled far more often than they are slow

add_library(opyard_test_support STATIC support/files.cpp support/shell.cpp)
target_link_libraries(opyard_test_support PUBLIC opyard_private GTest::gmock GTest::gtest_main)
target_compile_definitions(opyard_test_support PRIVATE
  OPYARD_SOURCE_DIR="${PROJECT_SOURCE_DIR}" OPYARD_BUILD_DIR="${PROJECT_BINARY_DIR}")

# What the tests of operators share.
add_library(opyard_operator_fixture OBJECT plugins/fixture.cpp)
target_link_libraries(opyard_operator_fixture PUBLIC opyard opyard_test_support)

# opyard_add_test(<name> LABEL <folder> SOURCES ... [LIBRARIES ...] [NEEDS <target>...])
# Tests in a subfolder get a longer label, such as core/call. The target tests_core or
# tests_core_call builds all that `ctest -L core` or `ctest -L core/call` runs. A test on one thread
# shows TSan nothing, so a TSan build has only those that start threads, under the label `threads`.
function(opyard_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" LABEL "SOURCES;LIBRARIES;NEEDS")
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE opyard_test_support ${test_LIBRARIES})
  if(test_NEEDS)
    add_dependencies(${name} ${test_NEEDS})
  endif()
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_SOURCE_DIR})
  if(folder MATCHES "^${test_LABEL}/[^/]+")
    set(test_LABEL ${CMAKE_MATCH_0})
  endif()
  set(filter "*")
  if(OPYARD_SANITIZE STREQUAL "thread")
    set(test_LABEL threads)
    opyard_find_threaded_tests(filter ${test_SOURCES})
    if(NOT filter)
      return()
    endif()
  endif()
  set(group tests)
  string(REPLACE / ";" parts ${test_LABEL})
  foreach(part IN LISTS parts)
    string(APPEND group _${part})
    if(NOT TARGET ${group})
      add_custom_target(${group})
    endif()
    add_dependencies(${group} ${name})
  endforeach()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    TEST_FILTER ${filter} PROPERTIES LABELS ${test_LABEL} TIMEOUT 900)
endfunction()

# Runs the tests that match a GoogleTest filter once more, on the real cuda plugin.
function(opyard_add_gpu_tests name filter)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    TEST_FILTER ${filter} TEST_PREFIX "gpu."
    PROPERTIES LABELS gpu TIMEOUT 600 ENVIRONMENT OPYARD_TEST_GPU=1)
endfunction()

add_subdirectory(plugin_api)
add_subdirectory(core)
add_subdirectory(loader)
add_subdirectory(program)
add_subdirectory(plugins)
add_subdirectory(cli)
add_subdirectory(docs)
add_subdirectory(fuzz)

# tests/compat builds its own sources. This only tells clang-tidy where their headers are.
add_library(compat_hosts OBJECT EXCLUDE_FROM_ALL compat/1.0/host.c compat/1.0/host.cpp)
target_link_libraries(compat_hosts PRIVATE opyard)
