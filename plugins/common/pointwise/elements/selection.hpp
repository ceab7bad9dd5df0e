// Functions whose result is one of their operands.
#pragma once

#include "common/pointwise/elements/function.hpp"

namespace opyard::common::element {

// In both, NaN wins.
struct Maximum : Function<2, kAllKinds>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T a, T b) {
    const T larger = a < b ? b : a;
    return is_nan(b) ? b : larger;
  }
};

struct Minimum : Function<2, kAllKinds>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T a, T b) {
    const T smaller = b < a ? b : a;
    return is_nan(b) ? b : smaller;
  }
};

struct Clamp : Function<3, kNumbers> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x, T lowest, T highest) {
    return Minimum::apply(Maximum::apply(x, lowest), highest);
  }
};

struct ClampToNumbers : Function<1, kNumbers, 2>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x, T lowest, T highest) {
    return Clamp::apply(x, lowest, highest);
  }
};

struct Where : Function<3, kAllKinds>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T condition, T a, T b) {
    return condition != 0 ? a : b;
  }
};

struct MaskedFill : Function<2, kAllKinds, 1>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x, T mask, T value) {
    return mask != 0 ? value : x;
  }
};

struct NanToNum : Function<1, kAllKinds, 3> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x, T for_nan, [[maybe_unused]] T highest,
                                [[maybe_unused]] T lowest) {
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isinf(x)) return x > 0 ? highest : lowest;
    }
    return is_nan(x) ? for_nan : x;
  }
};

}  // namespace opyard::common::element
