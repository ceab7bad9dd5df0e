// Running sums and products. A thread takes one part of a line, and totals in float64 or int64.
#pragma once

#include "cuda/kernels/kernels.hpp"

namespace opyard::cuda::kernels {

struct Scan {
  Array in;
  Lines lines;
  Lines parts;  // the same lines, with one element for each part
  int64_t part_length;
  bool multiplies;
};

// `totals` lies as `job.parts` says.
void total_parts(const Queue& queue, const Scan& job, const Array& totals);

// `carries` holds the running totals of those totals. A line of one part needs none. `out` may be
// `job.in`.
void scan_parts(const Queue& queue, const Scan& job, const Array& carries, const Array& out);

}  // namespace opyard::cuda::kernels
