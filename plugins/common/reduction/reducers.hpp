// What reductions do to pairs of elements, for every backend.
#pragma once

#include <limits>

#include "common/convert.hpp"
#include "common/dtypes.hpp"
#include "common/wrapping.hpp"

namespace opyard::common::element {

// A reducer's combine() may be applied in any order and grouping.
struct Sum {
  template <class T>
  OPYARD_ELEMENT static T identity() {
    return T(0);
  }
  template <class T>
  OPYARD_ELEMENT static T combine(T a, T b) {
    return static_cast<T>(wrapping(a) + wrapping(b));
  }
};

struct Product {
  template <class T>
  OPYARD_ELEMENT static T identity() {
    return T(1);
  }
  template <class T>
  OPYARD_ELEMENT static T combine(T a, T b) {
    const auto product = wrapping(a) * wrapping(b);
    return static_cast<T>(product);
  }
};

// Variables, because device code cannot call the functions of std::numeric_limits.
template <class T, class Limits = std::numeric_limits<T>>
inline constexpr T kBottom = Limits::has_infinity ? T(-Limits::infinity()) : Limits::lowest();
template <class T, class Limits = std::numeric_limits<T>>
inline constexpr T kTop = Limits::has_infinity ? Limits::infinity() : Limits::max();

// These two keep NaN.
struct Largest {
  template <class T>
  OPYARD_ELEMENT static T identity() {
    return kBottom<T>;
  }
  template <class T>
  OPYARD_ELEMENT static T combine(T a, T b) {
    const T larger = a > b ? a : b;
    return a != a ? a : larger;  // NOLINT(misc-redundant-expression)
  }
};

struct Smallest {
  template <class T>
  OPYARD_ELEMENT static T identity() {
    return kTop<T>;
  }
  template <class T>
  OPYARD_ELEMENT static T combine(T a, T b) {
    const T smaller = a < b ? a : b;
    return a != a ? a : smaller;  // NOLINT(misc-redundant-expression)
  }
};

using Reducers = TypeList<Sum, Product, Largest, Smallest>;

}  // namespace opyard::common::element
