// Which pixels make up a resized one along an axis, and with what weights, for every backend.
//
// Places are computed in the type of the elements, because PyTorch's are: where one falls next to
// the edge of a pixel, more digits would choose another.
#pragma once

#include <cmath>

#include "common/clamp.hpp"
#include "common/nn/resampling.hpp"

namespace opyard::common {

// Keys' cubic convolution kernel, whose slope at a distance of 1 is `slope`.
template <class T>
OPYARD_ELEMENT T cubic(T distance, T slope) {
  const T x = std::abs(distance);
  if (x <= 1) return ((slope + 2) * x - (slope + 3)) * x * x + 1;
  return x < 2 ? ((slope * x - 5 * slope) * x + 8 * slope) * x - 4 * slope : 0;
}

// The weight of tap 0 to 3, for a place `fraction` past tap 1.
template <class T>
OPYARD_ELEMENT T cubic_weight(int tap, T fraction) {
  return cubic(fraction + static_cast<T>(1 - tap), T(-0.75));
}

// Rounds down into [0, last], from any value, NaN too.
template <class T>
OPYARD_ELEMENT int64_t index_at(T place, int64_t last) {
  if (place >= static_cast<T>(last)) return last;
  return place > 0 ? static_cast<int64_t>(place) : 0;
}

struct ResizedAxis {
  rules::Filter filter = rules::Filter::Nearest;
  bool aligns_corners = false;
  int64_t input = 1;
  double step = 1;  // from one output to the next, in inputs; exact in the elements' type
  int copies = 1;   // if not 0, each input is simply repeated this often
};

std::array<ResizedAxis, rules::kMostAxes> resized_axes(const rules::Resizing& plan);

// The `count` inputs of one output, from `first` on. T is double for float64, and otherwise float.
template <class T>
class Stencil {
 public:
  OPYARD_ELEMENT Stencil(const ResizedAxis& axis, int64_t index)
      : filter_(axis.copies != 0 ? Filter::Nearest : axis.filter), last_(axis.input - 1) {
    const auto step = static_cast<T>(axis.step);
    const T start = step * static_cast<T>(index);
    const T middle = step * (static_cast<T>(index) + T(0.5));
    const T place = axis.aligns_corners ? start : middle - T(0.5);
    if (axis.copies != 0) {
      first = index / axis.copies;
    } else if (filter_ == Filter::Nearest) {
      first = index_at(static_cast<float>(start), last_);
    } else if (filter_ == Filter::NearestExact) {
      first = index_at(middle, last_);
    } else if (filter_ == Filter::Linear) {
      cover(index_at(place, last_), place, 0, 1);
    } else if (filter_ == Filter::Cubic) {
      cover(place < 0 ? -1 : index_at(place, last_), place, 1, 2);
    } else {
      cover_smoothly(middle, step);
    }
  }

  // Of input `first + i`.
  OPYARD_ELEMENT T weight(int64_t i) const {
    if (filter_ == Filter::Nearest || filter_ == Filter::NearestExact) return 1;
    if (filter_ == Filter::Linear) return count == 1 ? 1 : i == 0 ? 1 - fraction_ : fraction_;
    if (filter_ != Filter::Cubic) return smooth_weight(i) / total_;
    // Taps outside of the image add their weight to its border.
    T sum = 0;
    for (int tap = 0; tap < 4; ++tap) {
      if (clamped<int64_t>(below_ - 1 + tap, 0, last_) == first + i) {
        sum += cubic_weight(tap, fraction_);
      }
    }
    return sum;
  }

  int64_t first = 0;
  int64_t count = 1;

 private:
  using Filter = rules::Filter;

  OPYARD_ELEMENT void cover(int64_t below, T place, int64_t before, int64_t after) {
    below_ = below;
    fraction_ = clamped<T>(place - static_cast<T>(below), 0, 1);
    first = larger<int64_t>(below - before, 0);
    count = smaller(below + after, last_) + 1 - first;
  }

  OPYARD_ELEMENT void cover_smoothly(T middle, T step) {
    middle_ = middle;
    stretch_ = larger<T>(step, 1);
    const T radius = filter_ == Filter::SmoothCubic ? 2 * stretch_ : stretch_;
    first = index_at(middle - radius + T(0.5), last_ + 1);
    count = index_at(middle + radius + T(0.5), last_ + 1) - first;
    T total = 0;
    for (int64_t i = 0; i < count; ++i) total += smooth_weight(i);
    if (total != 0) total_ = total;
  }

  OPYARD_ELEMENT T smooth_weight(int64_t i) const {
    const T distance = (static_cast<T>(first + i) - middle_ + T(0.5)) / stretch_;
    return filter_ == Filter::SmoothCubic ? cubic(distance, T(-0.5))
                                          : larger<T>(1 - std::abs(distance), 0);
  }

  Filter filter_;
  int64_t last_;
  // For the linear and cubic filters.
  int64_t below_ = 0;
  T fraction_ = 0;
  // For the smooth ones.
  T middle_ = 0;
  T stretch_ = 1;
  T total_ = 1;
};

}  // namespace opyard::common
