// Sums, products, quotients, powers and rounding.
#pragma once

#include "common/pointwise/elements/function.hpp"

namespace opyard::common::element {

struct Add : Function<2, kAllKinds, 1>, Basic {
  template <class T>
  OPYARD_ELEMENT static T apply(T a, T b, T alpha) {
    return static_cast<T>(wrapping(a) + wrapping(alpha) * wrapping(b));
  }
};

struct Sub : Function<2, kNumbers, 1>, Basic {
  template <class T>
  OPYARD_ELEMENT static T apply(T a, T b, T alpha) {
    return static_cast<T>(wrapping(a) - wrapping(alpha) * wrapping(b));
  }
};

struct Mul : Function<2, kAllKinds>, Basic {
  template <class T>
  OPYARD_ELEMENT static T apply(T a, T b) {
    const auto product = wrapping(a) * wrapping(b);
    return static_cast<T>(product);
  }
};

struct Div : RealFunction<2>, Basic {
  template <class T>
  OPYARD_ELEMENT static T apply(T a, T b) {
    return a / b;
  }
};

struct DivTrunc : Division, Basic {
  template <class T>
  OPYARD_ELEMENT static T apply(T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::trunc(a / b);
    } else {
      if (b == 0) return 0;
      if (std::is_signed_v<T> && b == T(-1)) return static_cast<T>(0U - wrapping(a));
      return static_cast<T>(a / b);
    }
  }
};

struct DivFloor : Division, Basic {
  template <class T>
  OPYARD_ELEMENT static T apply(T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
      // Python's rule. floor(a / b) is one too high where the quotient rounds up to an integer.
      if (b == 0) return a / b;
      const T remainder = std::fmod(a, b);
      T quotient = (a - remainder) / b;
      if (remainder != 0 && (remainder < 0) != (b < 0)) quotient -= 1;
      if (quotient == 0) return std::copysign(T(0), a / b);
      const T below = std::floor(quotient);
      return quotient - below > T(0.5) ? below + 1 : below;
    } else {
      const T quotient = DivTrunc::apply(a, b);
      if constexpr (std::is_signed_v<T>) {
        if ((a < 0) != (b < 0) && Mul::apply(quotient, b) != a) return static_cast<T>(quotient - 1);
      }
      return quotient;
    }
  }
};

struct Neg : Function<1, kNumbers>, Basic {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return static_cast<T>(-wrapping(x));
  }
};

// With the sign of the dividend.
struct Fmod : Division {
  template <class T>
  OPYARD_ELEMENT static T apply(T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::fmod(a, b);
    } else {
      return b == 0 || (std::is_signed_v<T> && b == T(-1)) ? T(0) : static_cast<T>(a % b);
    }
  }
};

// With the sign of the divisor.
struct Remainder : Division {
  template <class T>
  OPYARD_ELEMENT static T apply(T a, T b) {
    const T rest = Fmod::apply(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? static_cast<T>(rest + b) : rest;
  }
};

struct Abs : Function<1, kNumbers>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::fabs(x);
    } else {
      return x < 0 ? Neg::apply(x) : x;
    }
  }
};

struct Sign : Function<1, kAllKinds> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return static_cast<T>(int{x > 0} - int{x < 0});
  }
};

struct Square : Function<1, kNumbers>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return Mul::apply(x, x);
  }
};

struct Cube : Function<1, kNumbers>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return Mul::apply(Mul::apply(x, x), x);
  }
};

struct Reciprocal : RealFunction<1>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return 1 / x;
  }
};

struct Pow : Function<2, kNumbers> {
  template <class T>
  OPYARD_ELEMENT static T apply(T base, T exponent) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::pow(base, exponent);
    } else {
      // A negative power is a fraction, which is cut to 0, unless the base is 1 or -1.
      if (exponent < 0 && base != 1 && base != -1) return 0;
      T power = 1;
      for (auto bits = wrapping(exponent); bits != 0; bits >>= 1U) {
        if ((bits & 1U) != 0) power = Mul::apply(power, base);
        base = Square::apply(base);
      }
      return power;
    }
  }
};

struct PowByNumber : Function<1, kAllKinds, 1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T base, T exponent) {
    return Pow::apply(base, exponent);
  }
};

struct AddProduct : Function<3, kNumbers, 1> {
  static constexpr std::array kFactors = {"value"};

  template <class T>
  OPYARD_ELEMENT static T apply(T x, T a, T b, T factor) {
    return static_cast<T>(wrapping(x) + wrapping(factor) * wrapping(a) * wrapping(b));
  }
};

struct AddQuotient : Function<3, kFloats, 1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x, T a, T b, T factor) {
    return x + factor * a / b;
  }
};

// Measured from the nearer end, so that weights of 0 and 1 are exact.
struct Lerp : Function<3, kFloats> {
  template <class T>
  OPYARD_ELEMENT static T apply(T start, T end, T weight) {
    const T span = end - start;
    return std::fabs(weight) < T(0.5) ? start + weight * span : end - span * (1 - weight);
  }
};

struct LerpByNumber : Function<2, kFloats, 1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T start, T end, T weight) {
    return Lerp::apply(start, end, weight);
  }
};

struct Ceil : Function<1, kNumbers> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::ceil(x);
    } else {
      return x;
    }
  }
};

struct Floor : Function<1, kNumbers> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::floor(x);
    } else {
      return x;
    }
  }
};

struct Trunc : Function<1, kNumbers> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::trunc(x);
    } else {
      return x;
    }
  }
};

// Ties go to the even neighbour.
struct Round : Function<1, kNumbers> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::nearbyint(x);
    } else {
      return x;
    }
  }
};

// `scale` is 10 to the power of |decimals|.
struct RoundToDecimals : Function<1, kFloats, 2> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x, T scale, T decimals) {
    return decimals < 0 ? Round::apply(x / scale) * scale : Round::apply(x * scale) / scale;
  }
};

struct Frac : Function<1, kFloats> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return x - std::trunc(x);
  }
};

}  // namespace opyard::common::element
