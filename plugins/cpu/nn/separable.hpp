// Pooling and resizing both make each pixel from a box of pixels, and so go one axis at a time.
#pragma once

#include <vector>

#include "cpu/nn/images.hpp"

namespace opyard::cpu {

// The inputs of one output along an axis. There may be none.
struct Reach {
  int64_t first;
  int64_t count;
  int64_t weights = 0;  // where those of these inputs begin
};

struct Taps {
  int64_t input_size;
  int64_t step = 1;             // between the inputs of a reach
  std::vector<Reach> reaches;   // one for each output
  std::vector<double> weights;  // empty if all are 1
  // If positive, the reaches that have no part cut off begin this far apart.
  int64_t slide = 0;
};

using AllTaps = std::array<Taps, common::rules::kMostAxes>;

enum class Folding { Sum, Max };

// Both tensors have the same image_dtype() and lie as `layout` says.
void fold_boxes(const Context& context, const Tensor& out, const Tensor& image, Planes layout,
                const AllTaps& taps, Folding folding);

// What the maximum of no elements is.
template <class T>
inline constexpr T kLowest = std::is_floating_point_v<T> ? -std::numeric_limits<T>::infinity()
                                                         : std::numeric_limits<T>::lowest();

}  // namespace opyard::cpu
