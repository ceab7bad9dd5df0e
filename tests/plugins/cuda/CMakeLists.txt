# The cuda plugin's own sources, built by the C++ compiler against stand-ins for NVIDIA's libraries.
add_library(cuda_stand_in SHARED stand_in/cublas.cpp stand_in/runtime.cpp)
target_include_directories(cuda_stand_in PUBLIC stand_in/include ${PROJECT_SOURCE_DIR})
target_link_libraries(cuda_stand_in PRIVATE opyard_plugin_common)

get_property(sources GLOBAL PROPERTY OPYARD_CUDA_SOURCES)
set_source_files_properties(${sources} PROPERTIES LANGUAGE CXX)
opyard_add_plugin(cuda_host ${sources})
target_include_directories(cuda_host BEFORE PRIVATE stand_in/include)
target_link_libraries(cuda_host PRIVATE cuda_stand_in opyard_plugin_common ${CMAKE_DL_LIBS})
target_compile_definitions(cuda_host PRIVATE OPYARD_VERSION="${PROJECT_VERSION}"
  OPYARD_CUBLAS_NAME="libcuda_stand_in.so" OPYARD_CUBLAS_DIR=".")
target_compile_options(cuda_host PRIVATE -O0) # a hundred kernels are slow to optimise
opyard_precompile(cuda_host <opyard/plugin.hpp>)
if(NOT OPYARD_SANITIZE)
  # A GPU faults on a misaligned access.
  target_compile_options(cuda_host PRIVATE -fsanitize=alignment -fsanitize-undefined-trap-on-error)
elseif(OPYARD_SANITIZE MATCHES "address")
  target_compile_options(cuda_host PRIVATE
    -g1 -fsanitize=${OPYARD_SANITIZE} -fno-sanitize-recover=all)
endif()
set_target_properties(cuda_host cuda_stand_in PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/cuda)

opyard_add_test(cuda_test LABEL cuda
  SOURCES device_test.cpp fixture.cpp operators_test.cpp stand_in_test.cpp ../fixture.cpp
    functions_test.cpp images_test.cpp indexing_test.cpp lines_test.cpp
  LIBRARIES opyard ${CMAKE_DL_LIBS}
  NEEDS bundled_plugins cuda_host opyard_cli)
opyard_add_gpu_tests(cuda_test "Cuda.*")
