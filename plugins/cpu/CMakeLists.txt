find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(hwy REQUIRED)
# oneDNN's own CMake package would ask for the OpenCL development files, which are not needed.
find_path(OPYARD_DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.h REQUIRED)
find_library(OPYARD_DNNL_LIBRARY dnnl REQUIRED)
find_path(OPYARD_RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)

# Those that register kernels, or ask kept.hpp what to keep. A selected build compiles them again.
set(selecting_sources
  plugin.cpp pointwise.cpp random.cpp shape.cpp
  factory/copy.cpp factory/range.cpp
  fused/fused.cpp
  indexing/bags.cpp indexing/indexing.cpp indexing/nonzero.cpp
  linalg/distance.cpp linalg/matrix.cpp
  nn/attention.cpp nn/columns.cpp nn/convolution.cpp nn/normalization.cpp nn/pooling.cpp
  nn/resampling.cpp nn/softmax.cpp
  reduction/lines.cpp reduction/reductions.cpp
  simd/convert.cpp simd/gemm.cpp simd/loops.cpp simd/pointwise.cpp simd/pointwise_portable.cpp
  simd/reduce.cpp)
# The rest are compiled once, and a selected build links what it calls of them.
set(shared_sources
  cpu_quota.cpp deputy.cpp headroom.cpp onednn.cpp onednn_permit.cpp team.cpp
  threads.cpp tiles.cpp
  fused/convolution.cpp fused/in_place.cpp fused/linear.cpp fused/patterns.cpp
  fused/product.cpp fused/rms_norm.cpp fused/winograd.cpp
  indexing/indexed.cpp nn/direct.cpp nn/images.cpp nn/separable.cpp reduction/line_walk.cpp
  simd/images.cpp simd/move.cpp simd/norm.cpp simd/packed.cpp simd/softmax.cpp simd/winograd.cpp)

# Unoptimised vector loops are too slow even for tests, so they are compiled as in a release.
if(CMAKE_BUILD_TYPE STREQUAL "Daily")
  opyard_compile_as_release()
  set(scalar_sources ${selecting_sources} ${shared_sources})
  list(FILTER scalar_sources EXCLUDE REGEX "^simd/")
  set_source_files_properties(${scalar_sources} PROPERTIES COMPILE_OPTIONS "-Og;-g1")
endif()

add_library(opyard_cpu_shared STATIC ${shared_sources})
target_compile_options(opyard_cpu_shared PRIVATE -ffunction-sections -fdata-sections)
target_link_libraries(opyard_cpu_shared PUBLIC
  opyard_plugin_common OpenMP::OpenMP_CXX ${OPYARD_DNNL_LIBRARY})
# Only Highway's headers are used: loading libhwy 1.0 calibrates a timer, which takes 5 ms.
get_target_property(highway_headers hwy::hwy INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(opyard_cpu_shared SYSTEM PUBLIC
  ${OPYARD_DNNL_INCLUDE_DIR} ${OPYARD_RANDOM123_INCLUDE_DIR} ${highway_headers})
target_compile_definitions(opyard_cpu_shared PUBLIC HWY_IS_DEBUG_BUILD=0)

opyard_add_bundled_plugin(cpu ${selecting_sources})
target_link_libraries(opyard_cpu PRIVATE opyard_cpu_shared)
set_target_properties(opyard_cpu opyard_cpu_shared PROPERTIES OPYARD_UNITE_FOLDERS ON)

# Highway includes each of these sources again for every instruction set, so none joins a unit.
# The options let loops with comparisons vectorise, and change no result.
function(opyard_set_simd_options)
  list(FILTER ARGN INCLUDE REGEX "simd/[^/]*$")
  set_source_files_properties(${ARGN} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS
    "-fno-math-errno;-fno-trapping-math;$<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>")
endfunction()
opyard_set_simd_options(${selecting_sources} ${shared_sources})

# opyard_add_selected_cpu(<target> SELECT <file or name>... [MANIFEST <file>] [FUSED]) builds a cpu
# plugin that has only the operators of a selection, and with FUSED their fused forms.
function(opyard_add_selected_cpu target)
  cmake_parse_arguments(PARSE_ARGV 1 given FUSED "" "")
  get_target_property(sources opyard_cpu SOURCES)
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/)
  opyard_add_plugin(${target} ${sources})
  opyard_generate(${target} ${given_UNPARSED_ARGUMENTS})
  opyard_set_simd_options(${sources})
  foreach(property COMPILE_DEFINITIONS COMPILE_OPTIONS OPYARD_UNITE_FOLDERS)
    get_target_property(value opyard_cpu ${property})
    set_property(TARGET ${target} PROPERTY ${property} ${value})
  endforeach()
  set_property(TARGET ${target} PROPERTY EXPORT_COMPILE_COMMANDS OFF) # the whole plugin's will do
  target_compile_definitions(${target} PRIVATE OPYARD_CPU_IS_SELECTED
    OPYARD_CPU_KEEPS_FUSED=$<BOOL:${given_FUSED}>)
  # Only an optimised build drops the references to the kernels that are left out.
  target_compile_options(${target} PRIVATE
    -ffunction-sections -fdata-sections "$<$<CONFIG:Daily>:-O2;-g0>")
  target_link_libraries(${target} PRIVATE opyard_cpu_shared)
  target_link_options(${target} PRIVATE LINKER:--gc-sections)
endfunction()

set(OPYARD_CPU_SELECT "" CACHE STRING
  "Also build selected/libcpu.so, for these .pt2 files, files of operators, or operators")
option(OPYARD_CPU_SELECT_FUSED "Keep the fused operators of that selection too" OFF)
if(OPYARD_CPU_SELECT)
  set(selection "")
  foreach(each IN LISTS OPYARD_CPU_SELECT)
    if(NOT IS_ABSOLUTE ${each} AND EXISTS ${PROJECT_SOURCE_DIR}/${each})
      set(each ${PROJECT_SOURCE_DIR}/${each})
    endif()
    list(APPEND selection ${each})
  endforeach()
  if(OPYARD_CPU_SELECT_FUSED)
    list(APPEND selection FUSED)
  endif()
  opyard_add_selected_cpu(opyard_cpu_selected SELECT ${selection})
  set_target_properties(opyard_cpu_selected PROPERTIES
    OUTPUT_NAME cpu LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/selected)
endif()
