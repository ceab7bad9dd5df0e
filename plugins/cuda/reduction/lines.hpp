// What the operators along a dimension share: how many threads take a line, sorting and scanning.
#pragma once

#include "cuda/cuda.hpp"
#include "cuda/kernels/ranking.hpp"

namespace opyard::cuda {

// The same for every GPU, so that the order of a sum, and so its last digits, are too.
inline constexpr int64_t kThreadsToFillAGpu = 1 << 18U;
// How many elements one thread folds: enough to be worth it, too few for error to build up.
inline constexpr int64_t kFewestTerms = 32;
inline constexpr int64_t kMostTerms = 512;

// Of a contiguous tensor with elements.
kernels::Lines lines_of(const Tensor& tensor, size_t dim);

// Where neighbouring lines are neighbours in memory, a thread for each reads in the best order.
kernels::TeamSize team_for(int64_t length, bool side_by_side);
// For lines that are not split into parts, so that one thread must not be left with a long one.
kernels::TeamSize team_for_whole(const kernels::Lines& lines);

// The order of each line of a contiguous tensor, or of only its first `kept` elements.
struct Sorted {
  Sorted(const Queue& queue, const Tensor& tensor, const kernels::Lines& lines, bool descending,
         int64_t kept = INT64_MAX);

  Tensor room;
  const kernels::Entry* entries = nullptr;
  int64_t length;  // from one line's entries to the next
};

// Running sums or products. Both tensors are contiguous, and both or neither floating-point.
void scan(const Queue& queue, const Tensor& out, const Tensor& in, const kernels::Lines& lines,
          bool multiplies);

}  // namespace opyard::cuda
