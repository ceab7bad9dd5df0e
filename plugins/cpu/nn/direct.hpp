// A float32 convolution that reads its weights where they lie. oneDNN first rearranges them, which
// for a single image can take as long as the arithmetic.
#pragma once

#include "cpu/nn/images.hpp"

namespace opyard::cpu {

// Whether convolve_directly() takes these shapes, and is the fastest way for them.
bool suits_direct(const Tensor& input, const ImageAxes& axes, int64_t filters_in_group);

// All tensors are contiguous; `bias` may be undefined.
void convolve_directly(const Context& context, const Tensor& out, const Tensor& input,
                       const Tensor& weight, const Tensor& bias, const ImageAxes& axes);

}  // namespace opyard::cpu
