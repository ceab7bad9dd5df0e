find_package(benchmark REQUIRED)

set(OPYARD_TORCH_INCLUDE_DIRS "" CACHE STRING "Where the peer's headers are")
set(OPYARD_TORCH_LIBRARY_DIRS "" CACHE STRING "Where libtorch_cpu.so and libc10.so are")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_library(bench_cases STATIC cases.cpp)
target_include_directories(bench_cases PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bench_cases PUBLIC benchmark::benchmark)

opyard_add_plugin(bench_empty empty_plugin.c)
add_executable(bench_ours ours.cpp)
add_executable(bench_count_calls count_calls.cpp)
target_link_libraries(bench_ours PRIVATE bench_cases)
foreach(program bench_ours bench_count_calls)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${program} PRIVATE opyard)
  target_compile_definitions(${program} PRIVATE OPYARD_EMPTY_PLUGIN="$<TARGET_FILE:bench_empty>")
  add_dependencies(${program} bench_empty opyard_aten opyard_cpu opyard_meta)
endforeach()

opyard_add_plugin(bench_many many_plugin.c)
add_executable(bench_scale scale.cpp)
target_link_libraries(bench_scale PRIVATE opyard)
add_dependencies(bench_scale bench_many opyard_aten opyard_cpu opyard_meta)

if(OPYARD_TESTS AND TARGET opyard_cuda) # it counts on the tests' stand-in for a GPU
  add_executable(bench_cuda_counts cuda_counts.cpp)
  target_include_directories(bench_cuda_counts PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(bench_cuda_counts PRIVATE opyard opyard_cuda_headers cuda_stand_in)
  target_compile_definitions(bench_cuda_counts PRIVATE
    OPYARD_CUDA_PLUGIN="$<TARGET_FILE:cuda_host>")
  add_dependencies(bench_cuda_counts cuda_host opyard_aten opyard_cpu opyard_meta)
endif()

if(OPYARD_TORCH_INCLUDE_DIRS)
  add_library(bench_torch OBJECT peer_empty.cpp)
  target_include_directories(bench_torch SYSTEM PUBLIC ${OPYARD_TORCH_INCLUDE_DIRS})
  target_link_directories(bench_torch PUBLIC ${OPYARD_TORCH_LIBRARY_DIRS})
  target_link_libraries(bench_torch PUBLIC bench_cases torch_cpu c10)
  # libtorch finds its own dependencies when it loads.
  target_link_options(bench_torch PUBLIC "LINKER:--allow-shlib-undefined")
  add_executable(bench_peer peer.cpp)
  add_library(bench_peer_empty MODULE)
  target_link_libraries(bench_peer PRIVATE bench_torch)
  target_link_libraries(bench_peer_empty PRIVATE bench_torch)
endif()
