string(COMPARE NOTEQUAL "${OPYARD_SANITIZE}" "" is_sanitized)
if(NOT TARGET opyard_opencl)
  return()
endif()

find_package(OpenCL REQUIRED)
find_package(CLBlast REQUIRED)
opyard_add_test(opencl_test LABEL opencl
  SOURCES commands_test.cpp device_test.cpp limits_test.cpp operators_test.cpp
    ../aten/gradients/cases.cpp ../aten/gradients/opencl_test.cpp ../examples/training.cpp
  LIBRARIES opyard_operator_fixture clblast OpenCL::OpenCL
  NEEDS bundled_plugins example_train opyard_cli)
target_compile_definitions(opencl_test PRIVATE CL_TARGET_OPENCL_VERSION=120
  CMAKE_PROGRAM="${CMAKE_COMMAND}" CXX_PROGRAM="${CMAKE_CXX_COMPILER}"
  IS_SANITIZED=$<BOOL:${is_sanitized}>)

set(OPYARD_POCL_CACHE ${PROJECT_BINARY_DIR}/pocl_cache CACHE PATH
  "Where PoCL keeps what it compiles for the tests. Build folders may share one")

# These tests are only discovered when ctest runs, so that is when they get their properties.
configure_file(properties.cmake.in properties.cmake @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES
  ${CMAKE_CURRENT_BINARY_DIR}/properties.cmake)
