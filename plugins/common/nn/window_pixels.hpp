// Which pixels a window covers along one axis, for every backend.
#pragma once

#include "common/clamp.hpp"
#include "common/nn/window.hpp"
#include "common/wrapping.hpp"

namespace opyard::common {

struct Steps {
  int64_t begin;
  int64_t end;

  OPYARD_ELEMENT int64_t count() const { return end - begin; }
};

// Of the `count` steps from `start`, those that land in [0, size).
OPYARD_ELEMENT Steps steps_within(int64_t start, int64_t step, int64_t count, int64_t size) {
  const int64_t begin = smaller(start < 0 ? (-start - 1) / step + 1 : 0, count);
  const int64_t end = start < size ? (size - start - 1) / step + 1 : 0;
  return {begin, clamped(end, begin, count)};
}

// `count` pixels from `first` on, the axis's dilation apart. There may be none.
struct Window {
  int64_t first;
  int64_t count;
  int64_t padded_count;  // with those in the padding
};

OPYARD_ELEMENT Window sliding_window(const rules::Axis<int64_t>& axis, int64_t index) {
  const int64_t start = index * axis.stride - axis.padding;
  const Steps inside = steps_within(start, axis.dilation, axis.kernel, axis.input);
  return {start + inside.begin * axis.dilation, inside.count(),
          smaller(axis.kernel, axis.input + axis.padding - start)};
}

OPYARD_ELEMENT Window adaptive_window(const rules::Axis<int64_t>& axis, int64_t index) {
  const int64_t first = index * axis.input / axis.output;
  const int64_t count = ((index + 1) * axis.input - 1) / axis.output + 1 - first;
  return {first, count, count};
}

// Throws if an adaptive window's place, or the padded size of any, would overflow.
inline void check_windows_fit(const rules::Axes& axes, bool is_adaptive, bool counts_padding) {
  int64_t size = 1;
  for (const rules::Axis<int64_t>& axis : axes) {
    if (is_adaptive) times(axis.input, axis.output);
    if (counts_padding) size = times(size, sliding_window(axis, 0).padded_count);
  }
}

template <class T>
OPYARD_ELEMENT T average_of(T sum, T divisor) {
  if constexpr (std::is_integral_v<T>) {
    if (divisor == -1) return static_cast<T>(-element::wrapping(sum));
  }
  return sum / divisor;
}

// The pixel that an edge padding shows at `place`, which may lie outside of [0, last].
OPYARD_ELEMENT int64_t edge_source(int64_t place, int64_t last, bool reflects) {
  if (!reflects) return clamped<int64_t>(place, 0, last);
  const int64_t to_last = last - larger(place, -place);
  return last - larger(to_last, -to_last);
}

}  // namespace opyard::common
