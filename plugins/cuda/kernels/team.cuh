// Threads that work on one item together.
#pragma once

#include "cuda/kernels/access.cuh"
#include "cuda/kernels/launch.cuh"

namespace opyard::cuda::kernels {

// All threads of a team make the same calls. Each has a rank, from 0 to below size(). The size may
// be any power of two up to a block; with one that TeamSize does not name, all threads of the block
// make the same calls.
class Team {
 public:
  __device__ explicit Team(TeamSize size) : size_(static_cast<int>(size)) {}

  __device__ int size() const { return size_; }
  __device__ int rank() const { return static_cast<int>(threadIdx.x) & (size_ - 1); }

  // Among the teams of the grid.
  __device__ int64_t index() const { return thread_index() >> size_bits(); }

  // Shares out the items below `count` among the teams of the grid.
  template <class Visit>
  __device__ __forceinline__ void for_each_item(int64_t count, Visit visit) const {
    const int64_t teams = thread_count() >> size_bits();
    for (int64_t item = index(); item < count; item += teams) visit(item);
  }

  // Combines `own` over the team, and gives the result to all of it.
  template <class T, class Combine>
  __device__ __forceinline__ T combined(Combine combine, T own) const {
    OPYARD_UNROLL
    for (int distance = 1; distance < kWarpSize; distance *= 2) {
      if (distance >= size_) return own;
      own = combine(own, __shfl_xor_sync(0xFFFF'FFFFU, own, distance));
    }
    return size_ == kWarpSize ? own : over_warps(combine, own);
  }

 private:
  static constexpr int kWarpSize = static_cast<int>(TeamSize::Warp);

  __device__ int size_bits() const { return __popc(size_ - 1); }

  template <class T, class Combine>
  __device__ __forceinline__ T over_warps(Combine combine, T of_own_warp) const {
    __shared__ T totals[kBlockSize / kWarpSize];
    if (threadIdx.x % kWarpSize == 0) totals[threadIdx.x / kWarpSize] = of_own_warp;
    __syncthreads();
    const T* of_team = totals + (threadIdx.x - rank()) / kWarpSize;
    T total = of_team[0];
#pragma unroll 1
    for (int warp = 1; warp < size_ / kWarpSize; ++warp) total = combine(total, of_team[warp]);
    __syncthreads();  // before the totals are written again
    return total;
  }

  int size_;
};

}  // namespace opyard::cuda::kernels
