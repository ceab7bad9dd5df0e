// Comparisons and other tests, and operations on truth values and bits.
#pragma once

#include "common/pointwise/elements/function.hpp"

namespace opyard::common::element {

inline constexpr auto kBits = static_cast<Kinds>(kBool | kIntegers);

struct Equal : Predicate<2>, Frequent {
  template <class T>
  OPYARD_ELEMENT static bool apply(T a, T b) {
    return a == b;
  }
};

struct NotEqual : Predicate<2>, Frequent {
  template <class T>
  OPYARD_ELEMENT static bool apply(T a, T b) {
    return a != b;
  }
};

struct Less : Predicate<2>, Frequent {
  template <class T>
  OPYARD_ELEMENT static bool apply(T a, T b) {
    return a < b;
  }
};

struct LessOrEqual : Predicate<2>, Frequent {
  template <class T>
  OPYARD_ELEMENT static bool apply(T a, T b) {
    return a <= b;
  }
};

struct Greater : Predicate<2>, Frequent {
  template <class T>
  OPYARD_ELEMENT static bool apply(T a, T b) {
    return a > b;
  }
};

struct GreaterOrEqual : Predicate<2>, Frequent {
  template <class T>
  OPYARD_ELEMENT static bool apply(T a, T b) {
    return a >= b;
  }
};

struct IsNan : Predicate<1> {
  template <class T>
  OPYARD_ELEMENT static bool apply(T x) {
    return is_nan(x);
  }
};

struct IsInf : Predicate<1> {
  template <class T>
  OPYARD_ELEMENT static bool apply([[maybe_unused]] T x) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::isinf(x);
    } else {
      return false;
    }
  }
};

struct SignBit : Predicate<1> {
  template <class T>
  OPYARD_ELEMENT static bool apply(T x) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::signbit(x);
    } else {
      return x < 0;
    }
  }
};

struct LogicalNot : Predicate<1>, Frequent {
  template <class T>
  OPYARD_ELEMENT static bool apply(T x) {
    return x == 0;
  }
};

struct LogicalAnd : Predicate<2> {
  template <class T>
  OPYARD_ELEMENT static bool apply(T a, T b) {
    return a != 0 && b != 0;
  }
};

struct LogicalOr : Predicate<2> {
  template <class T>
  OPYARD_ELEMENT static bool apply(T a, T b) {
    return a != 0 || b != 0;
  }
};

struct LogicalXor : Predicate<2> {
  template <class T>
  OPYARD_ELEMENT static bool apply(T a, T b) {
    return (a != 0) != (b != 0);
  }
};

struct BitwiseNot : Function<1, kIntegers> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return static_cast<T>(~wrapping(x));
  }
};

struct BitwiseAnd : Function<2, kBits>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T a, T b) {
    return static_cast<T>(wrapping(a) & wrapping(b));
  }
};

struct BitwiseOr : Function<2, kBits>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T a, T b) {
    return static_cast<T>(wrapping(a) | wrapping(b));
  }
};

struct BitwiseXor : Function<2, kBits> {
  template <class T>
  OPYARD_ELEMENT static T apply(T a, T b) {
    return static_cast<T>(wrapping(a) ^ wrapping(b));
  }
};

// In both, a count that is negative or too large shifts all bits out.
struct ShiftLeft : Function<2, kIntegers> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x, T count) {
    return wrapping(count) >= 8 * sizeof(T) ? T(0) : static_cast<T>(wrapping(x) << wrapping(count));
  }
};

struct ShiftRight : Function<2, kIntegers> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x, T count) {
    if (wrapping(count) >= 8 * sizeof(T)) return x < 0 ? T(-1) : T(0);
    return static_cast<T>(x >> count);
  }
};

}  // namespace opyard::common::element
