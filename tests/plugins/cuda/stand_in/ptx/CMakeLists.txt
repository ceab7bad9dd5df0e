add_library(ptx_interpreter STATIC
  assembler.cpp global_memory.cpp launch.cpp module.cpp races.cpp spaces.cpp statement.cpp
  symbols.cpp tokens.cpp warp.cpp
  instructions/bits.cpp instructions/collectives.cpp instructions/comparisons.cpp
  instructions/conversions.cpp instructions/decoders.cpp instructions/floats.cpp
  instructions/integers.cpp instructions/memory.cpp instructions/moves.cpp
  instructions/synchronization.cpp instructions/tensor_cores.cpp)
target_include_directories(ptx_interpreter PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(ptx_interpreter PUBLIC opyard_private PRIVATE opyard_plugin_common)

# Each instruction must round by itself, and a warp's lanes should share vector instructions.
target_compile_options(ptx_interpreter PRIVATE
  -O2 -ffp-contract=off -fno-math-errno -fno-trapping-math)
include(CheckCXXSourceRuns)
check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"x86-64-v3\"); }"
  OPYARD_HOST_HAS_AVX2)
if(OPYARD_HOST_HAS_AVX2)
  target_compile_options(ptx_interpreter PRIVATE -march=x86-64-v3)
endif()
