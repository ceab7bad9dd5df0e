// CUDA's language for a plain C++ compiler. The threads of a grid run one after another.
#pragma once

#include <cuda_runtime_api.h>

#include <utility>

#include "tests/plugins/cuda/stand_in/machine.hpp"

#define __global__
#define __device__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __CUDA_ARCH_LIST__ 800, 900

struct dim3 {
  unsigned x = 1;
};

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  cudaStream_t stream;
};

// The machine runs one kernel at a time.
inline dim3 gridDim, blockIdx, threadIdx;

inline int atomicExch(int* address, int value) { return std::exchange(*address, value); }

template <class Argument>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Argument),
                               const Argument& argument) {
  const unsigned blocks = config->gridDim.x;
  const unsigned threads = config->blockDim.x;
  if (blocks == 0 || blocks >= 1U << 31U || threads == 0 || threads > 1024) {
    return cudaErrorInvalidConfiguration;
  }
  // Backwards, since no kernel may count on an order.
  return opyard::stand_in::enqueue(config->stream, [=] {
    gridDim.x = blocks;
    for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
      for (threadIdx.x = threads; threadIdx.x-- > 0;) kernel(argument);
    }
  });
}
