# A part of opyard's build, or a project of its own against an installed opyard. OpenVINO_DIR is
# the folder `openvino/cmake` of OpenVINO's wheel.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.22)
  project(opyard_openvino LANGUAGES CXX)
  find_package(opyard REQUIRED)
  set(need REQUIRED)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
else()
  set(need QUIET)
endif()

# The interface through which its PyTorch frontend reads a graph changes with each release.
find_package(OpenVINO 2026.5.1 EXACT ${need} COMPONENTS Runtime PyTorch)
if(NOT OpenVINO_FOUND)
  message(STATUS "The openvino plugin is left out: set OpenVINO_DIR to that of OpenVINO 2026.5.1")
  return()
endif()

set(sources by_hand.cpp cache_writes.cpp compiled_model.cpp constants.cpp decoder.cpp
  final_objections.cpp guards.cpp hazards.cpp plugin.cpp process.cpp ranges.cpp repairs.cpp
  rules.cpp translation.cpp watches.cpp)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  opyard_add_plugin(opyard_openvino ${sources})
  set_target_properties(opyard_openvino PROPERTIES OUTPUT_NAME openvino)
  target_compile_definitions(opyard_openvino PRIVATE OPYARD_VERSION="${opyard_VERSION}")
else()
  opyard_add_bundled_plugin(openvino ${sources})
endif()
target_link_libraries(opyard_openvino PRIVATE openvino::runtime openvino::frontend::pytorch)
set_target_properties(opyard_openvino PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
