// A kernel is a struct of arguments with an operator(), which every thread of the grid runs.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>

#include "common/convert.hpp"
#include "cuda/kernels/kernels.hpp"

namespace opyard::cuda::kernels {

inline constexpr int kBlockSize = static_cast<int>(TeamSize::Block);

__device__ __forceinline__ int64_t thread_index() {
  return int64_t{blockIdx.x} * kBlockSize + threadIdx.x;
}

// In a grid of fewer than 2^32 threads.
__device__ __forceinline__ uint32_t narrow_thread_index() {
  return blockIdx.x * kBlockSize + threadIdx.x;
}

__device__ __forceinline__ int64_t thread_count() { return int64_t{gridDim.x} * kBlockSize; }

// Shares out the indices below `count` among the threads of the grid.
template <class Visit>
__device__ __forceinline__ void for_each_index(int64_t count, Visit visit) {
  for (int64_t index = thread_index(); index < count; index += thread_count()) visit(index);
}

// As a grid constant, a Walk can be indexed where it is, without a copy for each thread.
template <class Kernel>
__global__ void __launch_bounds__(kBlockSize) run(const __grid_constant__ Kernel kernel) {
  kernel();
}

// For a kernel that does not loop: the grid has at least so many threads.
template <class Kernel>
void launch_all(const Queue& queue, int64_t threads, const Kernel& kernel) {
  static_assert(sizeof(Kernel) <= 4096, "the most that every driver passes to a kernel");
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(divide_up(threads, kBlockSize)));
  config.blockDim = dim3(kBlockSize);
  config.stream = queue.stream();
  queue.retry_with_room(
      [&] { check(cudaLaunchKernelEx(&config, run<Kernel>, kernel), "launch a kernel"); });
}

// More blocks than fill the GPU a few times gain nothing.
inline int64_t most_threads_on(int device) {
  constexpr int64_t kBlocksPerProcessor = 32;
  thread_local int known_device = -1;
  thread_local int processors = 0;
  if (device != known_device) {
    processors = attribute_of(device, cudaDevAttrMultiProcessorCount);
    known_device = device;
  }
  return processors * kBlocksPerProcessor * kBlockSize;
}

// The grid may be smaller than `threads`, so the kernel must loop.
template <class Kernel>
void launch(const Queue& queue, int64_t threads, const Kernel& kernel) {
  launch_all(queue, std::min(threads, most_threads_on(queue.device())), kernel);
}

// A reducer, in the form that Team::combined() takes.
template <class Reducer>
struct Combine {
  template <class T>
  OPYARD_ELEMENT T operator()(T a, T b) const {
    return Reducer::combine(a, b);
  }
};

// Calls `visit(T{})` for the type at that place of a list.
template <class... Ts, class Visit>
void with_type_at(common::TypeList<Ts...> /*list*/, size_t place, Visit visit) {
  size_t index = 0;
  ((index++ == place ? visit(Ts{}) : void()), ...);
}

}  // namespace opyard::cuda::kernels
