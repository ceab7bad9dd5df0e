// Norms of the last dimensions, for the operators of aten and the fused ones.
#pragma once

#include "cuda/cuda.hpp"

namespace opyard::cuda {

// A layer norm, or an RMS norm. The pointers other than `input` may be null.
struct RowNorm {
  const Tensor* input;
  int64_t length;
  const Tensor* weight;
  const Tensor* bias;
  double eps;
  bool centres;
  const Tensor* residual = nullptr;  // of the input's shape and dtype, to which it is added first
  // Further results, which are contiguous.
  const Tensor* sum = nullptr;
  const Tensor* mean = nullptr;
  const Tensor* reciprocal_deviation = nullptr;
};

// `out` is contiguous, and has elements.
void normalize_rows(const Context& context, const Queue& queue, const RowNorm& plan,
                    const Tensor& out);

}  // namespace opyard::cuda
