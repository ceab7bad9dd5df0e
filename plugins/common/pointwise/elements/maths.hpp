// The functions of C's maths library.
#pragma once

#include "common/pointwise/elements/function.hpp"

namespace opyard::common::element {

// Defines a function of one number that only calls the library. A third argument gives its tier.
#define OPYARD_REAL_FUNCTION(Name, function, ...)            \
  struct Name : RealFunction<1> __VA_OPT__(, ) __VA_ARGS__ { \
    template <class T>                                       \
    OPYARD_ELEMENT static T apply(T x) {                     \
      return (function)(x);                                  \
    }                                                        \
  }

OPYARD_REAL_FUNCTION(Exp, std::exp, Basic);
OPYARD_REAL_FUNCTION(Exp2, std::exp2);
OPYARD_REAL_FUNCTION(Expm1, std::expm1);
OPYARD_REAL_FUNCTION(Log, std::log, Frequent);
OPYARD_REAL_FUNCTION(Log2, std::log2);
OPYARD_REAL_FUNCTION(Log10, std::log10);
OPYARD_REAL_FUNCTION(Log1p, std::log1p);
OPYARD_REAL_FUNCTION(Sqrt, std::sqrt, Frequent);
OPYARD_REAL_FUNCTION(Sin, std::sin, Frequent);
OPYARD_REAL_FUNCTION(Cos, std::cos, Frequent);
OPYARD_REAL_FUNCTION(Tan, std::tan);
OPYARD_REAL_FUNCTION(Asin, std::asin);
OPYARD_REAL_FUNCTION(Acos, std::acos);
OPYARD_REAL_FUNCTION(Atan, std::atan);
OPYARD_REAL_FUNCTION(Sinh, std::sinh);
OPYARD_REAL_FUNCTION(Cosh, std::cosh);
OPYARD_REAL_FUNCTION(Tanh, std::tanh, Frequent);
OPYARD_REAL_FUNCTION(Asinh, std::asinh);
OPYARD_REAL_FUNCTION(Acosh, std::acosh);
OPYARD_REAL_FUNCTION(Atanh, std::atanh);
OPYARD_REAL_FUNCTION(Erf, std::erf, Frequent);
OPYARD_REAL_FUNCTION(Erfc, std::erfc);

#undef OPYARD_REAL_FUNCTION

struct Rsqrt : RealFunction<1>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return 1 / std::sqrt(x);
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
