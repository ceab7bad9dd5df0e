#include "common/nn/stencils.hpp"

namespace opyard::common {
namespace {

using rules::Filter;
using Axis = rules::Axis<int64_t>;

// Where a size stays or doubles, one of PyTorch's two nearest-neighbour kernels goes by that alone.
bool ignores_scales(const rules::Resizing& plan) {
  const bool is_small = plan.rank == 2 && plan.axes[1].output + plan.axes[2].output <= 128;
  return is_small || (!plan.result.strides.empty() && plan.self->size(1) > 3);
}

int copies_along(const rules::Resizing& plan, const Axis& axis) {
  if (plan.filter == Filter::NearestExact || plan.filter == Filter::Cubic) return 0;
  if (plan.filter == Filter::Nearest && !ignores_scales(plan)) return 0;
  if (axis.output == axis.input) return 1;
  return plan.filter == Filter::Nearest && axis.output == 2 * axis.input ? 2 : 0;
}

template <class T>
T step_along(const Axis& axis, double scale, bool aligns_corners) {
  constexpr double kLongestStep = 0x1p62;  // keeps every place finite
  if (aligns_corners) {
    return axis.output > 1 ? static_cast<T>(axis.input - 1) / static_cast<T>(axis.output - 1) : 0;
  }
  return scale > 0 ? static_cast<T>(std::min(1 / scale, kLongestStep))
                   : static_cast<T>(axis.input) / static_cast<T>(axis.output);
}

}  // namespace

std::array<ResizedAxis, rules::kMostAxes> resized_axes(const rules::Resizing& plan) {
  const rules::Axes axes = rules::plain_axes(plan.axes);
  std::array<ResizedAxis, rules::kMostAxes> resized;
  const bool picks =
      plan.filter == rules::Filter::Nearest || plan.filter == rules::Filter::NearestExact;
  // The fixed-point weights for bytes are worked out in float64.
  const DType dtype = plan.result.dtype;
  const bool is_wide = dtype == DType::Float64 || (dtype == DType::UInt8 && !picks);
  for (size_t dim = axes.size() - plan.rank; dim < axes.size(); ++dim) {
    const Axis& axis = axes[dim];
    const double step = is_wide ? step_along<double>(axis, plan.scales[dim], plan.aligns_corners)
                                : step_along<float>(axis, plan.scales[dim], plan.aligns_corners);
    resized[dim] = {plan.filter, plan.aligns_corners, axis.input, step, copies_along(plan, axis)};
  }
  return resized;
}

}  // namespace opyard::common
