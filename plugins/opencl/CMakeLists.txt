# A part of opyard's build, or a project of its own against an installed opyard.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.22)
  project(opyard_opencl LANGUAGES CXX)
  find_package(opyard REQUIRED)
  set(need REQUIRED)
else()
  set(need QUIET)
endif()

find_package(OpenCL 1.2 ${need})
find_package(CLBlast ${need})
if(NOT OpenCL_FOUND OR NOT CLBlast_FOUND)
  message(STATUS "The opencl plugin is left out: it needs OpenCL's and CLBlast's development files")
  return()
endif()

# The device's compiler gets kernels.cl at run time, from a string inside the plugin.
file(READ kernels.cl kernel_source)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels.cl)
file(CONFIGURE OUTPUT kernels.cl.inc CONTENT "R\"opencl(@kernel_source@)opencl\"" @ONLY)

set(sources
  device.cpp driver.cpp matrix.cpp operands.cpp plugin.cpp pointwise.cpp process.cpp reduce.cpp)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  opyard_add_plugin(opyard_opencl ${sources})
  set_target_properties(opyard_opencl PROPERTIES OUTPUT_NAME opencl)
  target_compile_definitions(opyard_opencl PRIVATE OPYARD_VERSION="${opyard_VERSION}")
else()
  opyard_add_bundled_plugin(opencl ${sources})
endif()
target_compile_definitions(opyard_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_include_directories(opyard_opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(opyard_opencl PRIVATE clblast OpenCL::OpenCL)
