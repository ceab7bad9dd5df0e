set(OPYARD_CUDA AUTO CACHE STRING
  "Build the cuda plugin: AUTO (if the toolkit is found), ON or OFF")
set_property(CACHE OPYARD_CUDA PROPERTY STRINGS AUTO ON OFF)

set(sources
  driver.cpp factory.cpp graph.cpp plugin.cpp pointwise.cpp process.cpp runtime.cpp shape.cpp
  waiting.cpp
  indexing/addressing.cpp indexing/indexing.cpp indexing/scatter.cpp
  linalg/blas.cpp linalg/matrix.cpp
  nn/attention.cpp nn/convolution.cpp nn/images.cpp nn/normalization.cpp nn/softmax.cpp
  reduction/lines.cpp reduction/reductions.cpp
  fused/activations.cpp fused/grouped_attention.cpp fused/layers.cpp fused/norms.cpp
  kernels/attention.cu kernels/attention_weights.cu kernels/cast.cu kernels/convolution.cu
  kernels/finish.cu kernels/images.cu kernels/indexing.cu kernels/lines.cu kernels/map.cu
  kernels/normalization.cu kernels/ranking.cu kernels/rotary.cu kernels/scan.cu kernels/scatter.cu
  kernels/softmax.cu)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

if(NOT OPYARD_CUDA)
  return()
endif()

set(oldest_toolkit 12.5)
include(CheckLanguage)
find_package(CUDAToolkit ${oldest_toolkit} QUIET)
if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::cublas)
  set(obstacle "no CUDA Toolkit ${oldest_toolkit} or later with cuBLAS was found")
else()
  if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    unset(CMAKE_CUDA_COMPILER CACHE) # an earlier failure is not final
    set(ENV{CUDACXX} ${CUDAToolkit_NVCC_EXECUTABLE})
  endif()
  check_language(CUDA)
  if(NOT CMAKE_CUDA_COMPILER)
    set(obstacle "${CUDAToolkit_NVCC_EXECUTABLE} does not work with this host compiler")
  endif()
endif()
if(DEFINED obstacle)
  string(TOUPPER ${OPYARD_CUDA} wanted)
  if(NOT wanted STREQUAL "AUTO")
    message(FATAL_ERROR "Cannot build the cuda plugin: ${obstacle}. "
      "Set CUDAToolkit_ROOT or CUDAHOSTCXX, or -DOPYARD_CUDA=OFF.")
  endif()
  message(STATUS "Leaving the cuda plugin out: ${obstacle}")
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # 90 without a suffix includes PTX, which the driver compiles for later GPUs.
  set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "The GPUs to compile kernels for")
endif()
enable_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER_LAUNCHER)
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

# nvcc does not know the project's options for GCC. A daily or sanitized build compiles the kernels
# as a release does, so ccache has them.
foreach(property COMPILE_OPTIONS COMPILE_DEFINITIONS)
  get_directory_property(values ${property})
  list(TRANSFORM values REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:\\0>")
  set_directory_properties(PROPERTIES ${property} "${values}")
endforeach()
set(CMAKE_CUDA_FLAGS_DAILY ${CMAKE_CUDA_FLAGS_RELEASE})
set(CMAKE_CUDA_FLAGS_SANITIZE ${CMAKE_CUDA_FLAGS_RELEASE})

add_library(opyard_cuda_headers INTERFACE)
target_include_directories(opyard_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})

find_path(OPYARD_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(OPYARD_CUDNN_INCLUDE_DIR)
  target_include_directories(opyard_cuda_headers SYSTEM INTERFACE ${OPYARD_CUDNN_INCLUDE_DIR})
  list(APPEND sources nn/dnn.cpp)
  # Never built here. It only tells clang-tidy how the other file would be.
  add_library(opyard_cuda_without_cudnn OBJECT EXCLUDE_FROM_ALL nn/dnn_absent.cpp)
  target_link_libraries(opyard_cuda_without_cudnn PRIVATE opyard_cuda_headers opyard_plugin_common)
else()
  message(STATUS "The cuda plugin will do without cuDNN: no headers of cuDNN 9 were found")
  list(APPEND sources nn/dnn_absent.cpp)
endif()

# The tests link these objects once more, to a stand-in for NVIDIA's libraries. They replace the one
# file that opens those by name.
add_library(opyard_cuda_objects OBJECT ${sources})
set_target_properties(opyard_cuda_objects PROPERTIES OPYARD_UNITE_FOLDERS ON)
target_link_libraries(opyard_cuda_objects PUBLIC
  opyard_cuda_headers opyard_plugin_common ${CMAKE_DL_LIBS})
target_compile_definitions(opyard_cuda_objects PRIVATE OPYARD_VERSION="${PROJECT_VERSION}")

opyard_add_bundled_plugin(cuda libraries.cpp)
target_link_libraries(opyard_cuda PRIVATE opyard_cuda_objects CUDA::cudart_static)
set_target_properties(opyard_cuda opyard_cuda_objects PROPERTIES
  CUDA_RUNTIME_LIBRARY None CUDA_VISIBILITY_PRESET hidden LINKER_LANGUAGE CXX)
cmake_path(GET CUDA_cublas_LIBRARY PARENT_PATH library_dir)
target_compile_definitions(opyard_cuda PRIVATE OPYARD_CUDA_LIBRARY_DIR="${library_dir}")

if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  # Before 3.25.2, CMake does not know nvcc's option for C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
# Every start copies the plugin to private memory, with or without a GPU, so it had better be small.
target_compile_options(opyard_cuda_objects PRIVATE
  $<$<COMPILE_LANGUAGE:CUDA>:-Xfatbin=-compress-all>)
# A fused multiply-add can leave a filter's weight tiny where cpu's is 0, and inf * 0 is NaN.
set_source_files_properties(kernels/images.cu PROPERTIES COMPILE_OPTIONS -fmad=false)
if(OPYARD_WERROR)
  target_compile_options(opyard_cuda_objects PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>)
endif()
