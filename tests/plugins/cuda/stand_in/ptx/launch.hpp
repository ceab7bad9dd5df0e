// Runs a kernel: its blocks one after another, and a block's warps in turn from barrier to barrier.
#pragma once

#include "tests/plugins/cuda/stand_in/ptx/global_memory.hpp"
#include "tests/plugins/cuda/stand_in/ptx/program.hpp"

namespace opyard::ptx {

using Index3 = std::array<uint32_t, 3>;  // x, y and z

inline uint64_t count_of(Index3 sizes) { return uint64_t{sizes[0]} * sizes[1] * sizes[2]; }

inline Index3 position_of(uint64_t number, Index3 sizes) {
  return {static_cast<uint32_t>(number % sizes[0]),
          static_cast<uint32_t>(number / sizes[0] % sizes[1]),
          static_cast<uint32_t>(number / sizes[0] / sizes[1])};
}

struct Launch {
  Index3 grid = {1, 1, 1};
  Index3 block = {1, 1, 1};
  size_t dynamic_shared_bytes = 0;
  int device = 0;
  std::vector<std::byte> parameters;  // from pack_parameters()
};

// Instructions, added up over the threads. One whose guard is false counts too.
struct Counts {
  int64_t instructions = 0;
  int64_t products = 0;      // those of them that are for the tensor cores
  int64_t longest_warp = 0;  // the most steps, each an instruction for some lanes, of any one warp
};

// Copies the values that `arguments` point to, one for each of the kernel's parameters.
std::vector<std::byte> pack_parameters(const Program& program, const void* const* arguments);

// Throws a Fault that names the block, the thread and the line.
Counts run(const Program& program, const Launch& launch, GlobalMemory& memory);

}  // namespace opyard::ptx
