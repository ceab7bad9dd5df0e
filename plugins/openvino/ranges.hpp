// Bounds on the elements of a tensor, which show where a NaN or an infinity can come about.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <functional>
#include <opyard/delegate.hpp>

namespace opyard::openvino {

// Activations stay far below this, and several layers can follow before one could overflow.
inline constexpr double kModerate = 0x1p40;
// With less than this added, the least float32 stays finite.
inline constexpr double kLargestScore = 0x1p100;

// The default is anything. A `high` that is infinite stands for NaN too.
struct Range {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;

  static Range within(double size) { return {-size, size}; }

  double size() const { return std::max(-low, high); }
  bool is_finite() const { return std::isfinite(low) && std::isfinite(high); }
  Range kept_in(Range limits) const {
    return {std::clamp(low, limits.low, limits.high), std::clamp(high, limits.low, limits.high)};
  }
  bool operator==(const Range&) const = default;
};

// What a tensor on cpu holds. Its elements are floating-point and fill one block.
struct Content {
  Range range;
  bool has_subnormal = false;  // which those of float16 are not, once they are widened
};
Content content_of(const Tensor& tensor);

// All the finite values of a dtype, as far as OpenVINO gets to see them.
Range range_of(DType dtype);

// Gives the range of a tensor or a symbol.
using RangeLookup = std::function<Range(const oy_value&)>;

// That of the node's floating-point results. It is anything if a step on the way may overflow.
Range range_of(const Graph& graph, const Node& node, const RangeLookup& lookup);

}  // namespace opyard::openvino
