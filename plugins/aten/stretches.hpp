// Composites that make int64 temporaries for each element go through a long tensor in stretches.
#pragma once

#include <algorithm>

#include "aten/ops.hpp"

namespace opyard::aten {

inline constexpr int64_t kStretch = int64_t{1} << 18U;

// Only on cpu, where a call costs little beside the work on a stretch.
inline bool goes_in_stretches(const Tensor& tensor) {
  return !tensor.is_fake() && tensor.device() == Device::cpu() && tensor.numel() > kStretch;
}

// Calls `visit(part)` for each stretch along the last dimension, or once for the whole.
// `part(other)` gives that stretch of any tensor of the same shape.
template <class Visit>
void for_each_stretch(const Ops& ops, const Tensor& tensor, const Visit& visit) {
  if (!goes_in_stretches(tensor)) return visit([](const Tensor& whole) { return whole; });
  const int64_t length = tensor.size(-1);
  const int64_t step = std::max<int64_t>(kStretch / (tensor.numel() / length), 1);
  for (int64_t first = 0; first < length; first += step) {
    visit([&](const Tensor& whole) { return ops.slice(whole, -1, first, first + step); });
  }
}

// `function(values)`, for one that gives an element of that dtype for each value.
template <class Function>
Tensor map_in_stretches(const Ops& ops, const Tensor& values, DType dtype,
                        const Function& function) {
  if (!goes_in_stretches(values)) return function(values);
  Tensor out = values.new_empty(values.sizes(), dtype);
  for_each_stretch(ops, values,
                   [&](const auto& part) { ops.copy(part(out), function(part(values))); });
  return out;
}

}  // namespace opyard::aten
