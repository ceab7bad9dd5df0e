// Convolutions, as the fused operators ask for one.
#pragma once

#include "common/nn/convolution.hpp"
#include "cuda/cuda.hpp"

namespace opyard::cuda {

// `out` has elements, and is contiguous or has its channels last.
void compute(const Context& context, const Queue& queue, const common::rules::Convolution& plan,
             const Tensor& out);

}  // namespace opyard::cuda
