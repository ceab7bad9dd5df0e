// The functions of C's maths library.
#pragma once

#include "common/pointwise/elements/function.hpp"

namespace opyard::common::element {

struct Exp : RealFunction<1>, Basic {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::exp(x);
  }
};

struct Exp2 : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::exp2(x);
  }
};

struct Expm1 : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::expm1(x);
  }
};

struct Log : RealFunction<1>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::log(x);
  }
};

struct Log2 : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::log2(x);
  }
};

struct Log10 : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::log10(x);
  }
};

struct Log1p : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::log1p(x);
  }
};

struct Sqrt : RealFunction<1>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::sqrt(x);
  }
};

struct Rsqrt : RealFunction<1>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return 1 / std::sqrt(x);
  }
};

struct Sin : RealFunction<1>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::sin(x);
  }
};

struct Cos : RealFunction<1>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::cos(x);
  }
};

struct Tan : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::tan(x);
  }
};

struct Asin : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::asin(x);
  }
};

struct Acos : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::acos(x);
  }
};

struct Atan : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::atan(x);
  }
};

struct Sinh : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::sinh(x);
  }
};

struct Cosh : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::cosh(x);
  }
};

struct Tanh : RealFunction<1>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::tanh(x);
  }
};

struct Asinh : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::asinh(x);
  }
};

struct Acosh : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::acosh(x);
  }
};

struct Atanh : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::atanh(x);
  }
};

struct Erf : RealFunction<1>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::erf(x);
  }
};

struct Erfc : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return std::erfc(x);
  }
};

// On the host, std::lgamma() writes the sign to the global `signgam`, for which threads would race.
struct Lgamma : RealFunction<1> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
#ifdef __CUDA_ARCH__
    return std::lgamma(x);
#else
    int sign = 0;
    if constexpr (std::is_same_v<T, float>) {
      return lgammaf_r(x, &sign);
    } else {
      return lgamma_r(x, &sign);
    }
#endif
  }
};

struct Atan2 : RealFunction<2> {
  template <class T>
  OPYARD_ELEMENT static T apply(T y, T x) {
    return std::atan2(y, x);
  }
};

}  // namespace opyard::common::element
