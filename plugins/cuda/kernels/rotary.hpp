// Rotary positions: x * cos + cat(-second half of x, first half of x) * sin.
#pragma once

#include "cuda/kernels/kernels.hpp"

namespace opyard::cuda::kernels {

// All four have one floating-point dtype.
struct Rotation {
  Array arrays[4];          // the result, x, cos and sin
  Walk<4> walk;             // over their first halves
  Walk<4>::Offsets halves;  // from an element to its partner in the second half
};
void rotate(const Queue& queue, const Rotation& job);

}  // namespace opyard::cuda::kernels
