// std::min, std::max and std::clamp, which device code cannot call.
#pragma once

#include "common/half.hpp"

namespace opyard::common {

template <class T>
OPYARD_ELEMENT T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
OPYARD_ELEMENT T larger(T a, T b) {
  return a < b ? b : a;
}

template <class T>
OPYARD_ELEMENT T clamped(T value, T low, T high) {
  return smaller(larger(value, low), high);
}

}  // namespace opyard::common
