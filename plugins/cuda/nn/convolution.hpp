// Convolutions, as the fused operators ask for one.
#pragma once

#include "common/nn/convolution.hpp"
#include "cuda/cuda.hpp"

namespace opyard::cuda {

// `out` has elements, and is contiguous or has its channels last.
void compute(const Context& context, const Queue& queue, const common::rules::Convolution& plan,
             const Tensor& out);

// A copy that is contiguous or has its channels last, or `images` itself if it is laid out so.
Tensor densely(const Queue& queue, const Tensor& images, bool channels_last);

}  // namespace opyard::cuda
