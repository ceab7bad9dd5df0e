// Convolution with 3 x 3 filters by Winograd's algorithm, which takes 2.25 or 4 times fewer
// multiplications, and weights that are 1.8 or 4 times as large.
#pragma once

#include "cpu/nn/images.hpp"

namespace opyard::cpu::fused {

constexpr int64_t point_count(const WinogradLoops& loops) {
  return (loops.side + 2) * (loops.side + 2);
}

// The form that pays for so many channels, or null.
const WinogradLoops* choose_winograd(const Context& context, int64_t inputs, int64_t outputs);

// The form that has so many points and can take so many channels, or null.
const WinogradLoops* find_winograd(const Context& context, int64_t points, int64_t inputs,
                                   int64_t outputs);

// Turns a panel of [3, 3, channels] rows into one of [points, channels].
void transform_filters(const Context& context, const WinogradLoops& loops, float* to,
                       const float* panel, int64_t channels);

// `input` is dense with its channels last, and `weight` is [panels, points, channels, panel_width].
// False if a result is infinite or NaN, which the algorithm spreads over its whole tile.
bool convolve_by_winograd(const Context& context, const WinogradLoops& loops, const Tensor& input,
                          const Tensor& weight, const ImageAxes& axes, const Destination& to);

}  // namespace opyard::cpu::fused
