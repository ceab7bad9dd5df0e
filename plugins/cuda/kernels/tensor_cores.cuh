// The instructions that multiply 16-bit tiles on sm_80 and later, and those that feed them. All 32
// threads of a warp make each call. Addresses in shared memory are 32-bit numbers.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <type_traits>

#include "common/half.hpp"

namespace opyard::cuda::kernels {

// Four matrices of 8 by 8 elements. Of each, thread t has two neighbours in row t / 4.
struct Fragments {
  uint32_t of[4];
};

// Part of a product of 16 by 8. Thread t has columns 2 * (t % 4) and the next, of row t / 4 and of
// the row 8 below it.
struct Sums {
  float of[2][2];
};

// Threads 8 * i to 8 * i + 7 give the addresses of the rows of matrix i.
__device__ __forceinline__ Fragments load_matrices(uint32_t row) {
  Fragments f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f.of[0]), "=r"(f.of[1]), "=r"(f.of[2]), "=r"(f.of[3])
               : "r"(row)
               : "memory");
  return f;
}

__device__ __forceinline__ Fragments load_transposed_matrices(uint32_t row) {
  Fragments f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f.of[0]), "=r"(f.of[1]), "=r"(f.of[2]), "=r"(f.of[3])
               : "r"(row)
               : "memory");
  return f;
}

// sums += left @ right, where `left` is 16 by 16, and the two halves of `right` are 8 by 8.
template <class T>
__device__ __forceinline__ void multiply_add(Sums& sums, const Fragments& left, uint32_t upper,
                                             uint32_t lower) {
#define OPYARD_MMA(type)                                                                         \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                            \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"            \
               : "+f"(sums.of[0][0]), "+f"(sums.of[0][1]), "+f"(sums.of[1][0]),                  \
                 "+f"(sums.of[1][1])                                                             \
               : "r"(left.of[0]), "r"(left.of[1]), "r"(left.of[2]), "r"(left.of[3]), "r"(upper), \
                 "r"(lower))
  // NOLINTNEXTLINE(bugprone-branch-clone): the instructions differ
  if constexpr (std::is_same_v<T, common::Half>) {
    OPYARD_MMA("f16");
  } else {
    OPYARD_MMA("bf16");
  }
#undef OPYARD_MMA
}

// Two neighbouring elements of a fragment.
template <class T>
__device__ __forceinline__ uint32_t rounded_pair(float first, float second) {
  uint32_t pair = 0;
  // NOLINTNEXTLINE(bugprone-branch-clone): the instructions differ
  if constexpr (std::is_same_v<T, common::Half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  }
  return pair;
}

// Starts to copy 16 bytes to shared memory, or to clear them there without reading `from`.
__device__ __forceinline__ void start_copy(uint32_t to, const void* from, bool is_wanted) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(to), "l"(__cvta_generic_to_global(from)), "r"(is_wanted ? 16 : 0)
               : "memory");
}

// Waits for the copies of all threads of the block.
__device__ __forceinline__ void finish_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

}  // namespace opyard::cuda::kernels
