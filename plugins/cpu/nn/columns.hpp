// Between an image [channels, pixels] and the matrix of its windows [channels * taps, windows].
// Both are contiguous, and have the same image_dtype().
#pragma once

#include "cpu/nn/images.hpp"

namespace opyard::cpu {

void unfold(const Context& context, const Tensor& columns, const Tensor& image,
            const ImageAxes& axes);

// Adds to `image`.
void fold(const Context& context, const Tensor& image, const Tensor& columns,
          const ImageAxes& axes);

}  // namespace opyard::cpu
