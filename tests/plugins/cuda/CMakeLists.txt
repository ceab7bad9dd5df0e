add_subdirectory(stand_in/ptx)
opyard_add_test(ptx_test LABEL cuda
  SOURCES interpreter/checks_test.cpp interpreter/instructions_test.cpp
  LIBRARIES opyard_plugin_common ptx_interpreter)

if(NOT TARGET opyard_cuda_objects)
  set(reason "the cuda plugin was not built: see OPYARD_CUDA")
  add_test(NAME Cuda.NeedsTheToolkit COMMAND ${CMAKE_COMMAND} -E echo ${reason})
  add_test(NAME gpu.Cuda.NeedsTheToolkit COMMAND ${CMAKE_COMMAND} -E echo ${reason})
  set_tests_properties(Cuda.NeedsTheToolkit PROPERTIES LABELS cuda SKIP_REGULAR_EXPRESSION ".")
  set_tests_properties(gpu.Cuda.NeedsTheToolkit PROPERTIES LABELS gpu FAIL_REGULAR_EXPRESSION ".")
  return()
endif()

# Takes the place of NVIDIA's runtime and of cuBLAS.
find_package(PkgConfig REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
add_library(cuda_stand_in SHARED stand_in/cublas.cpp stand_in/fat_binary.cpp stand_in/kernels.cpp
  stand_in/contexts.cpp stand_in/memory.cpp stand_in/runtime.cpp stand_in/streams.cpp)
target_link_libraries(cuda_stand_in PRIVATE
  opyard_cuda_headers opyard_plugin_common ptx_interpreter PkgConfig::ZSTD)
target_link_options(cuda_stand_in PRIVATE LINKER:-z,nodelete) # its state is never destroyed
set_target_properties(cuda_stand_in PROPERTIES CXX_VISIBILITY_PRESET default)
set_source_files_properties(stand_in/cublas.cpp PROPERTIES COMPILE_OPTIONS -O2)

# The plugin's own objects, linked to the stand-in.
opyard_add_plugin(cuda_host stand_in/libraries.cpp)
target_link_libraries(cuda_host PRIVATE opyard_cuda_objects cuda_stand_in)
target_link_options(cuda_host PRIVATE LINKER:--no-undefined) # names a call that the stand-in lacks
set_target_properties(cuda_host cuda_stand_in PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/cuda
  BUILD_RPATH_USE_ORIGIN ON CUDA_RUNTIME_LIBRARY None LINKER_LANGUAGE CXX)

opyard_add_test(cuda_test LABEL cuda
  SOURCES ../cpu/fused/fixture.cpp fixture.cpp
    attention_test.cpp device_test.cpp functions_test.cpp fused_test.cpp graphs_test.cpp
    images_test.cpp indexing_costs_test.cpp indexing_test.cpp layers_test.cpp lines_test.cpp
    norms_test.cpp operators_test.cpp packs_test.cpp process_test.cpp ranking_test.cpp
    stand_in_test.cpp interpreter/launches_test.cpp interpreter/plugin_test.cpp
  LIBRARIES opyard_operator_fixture opyard_cuda_headers opyard_program ${CMAKE_DL_LIBS}
  NEEDS bundled_plugins cuda_host opyard_cli)
target_include_directories(cuda_test PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
opyard_add_gpu_tests(cuda_test "Cuda*:-CudaStandIn*:CudaWithoutGpu*")
