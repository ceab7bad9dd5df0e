// The activations of neural networks, and their derivatives.
#pragma once

#include "common/pointwise/elements/selection.hpp"

namespace opyard::common::element {

struct Relu : Function<1, kNumbers>, Basic {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return x <= 0 ? T(0) : x;  // keeps NaN
  }
};

struct Threshold : Function<1, kNumbers, 2> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x, T threshold, T value) {
    return x <= threshold ? value : x;
  }
};

struct Prelu : Function<2, kFloats> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x, T slope) {
    return x > 0 ? x : x * slope;
  }
};

struct LeakyRelu : Function<1, kFloats, 1>, Frequent {
  static constexpr std::array kFactors = {"negative_slope"};

  template <class T>
  OPYARD_ELEMENT static T apply(T x, T slope) {
    return Prelu::apply(x, slope);
  }
};

struct Elu : Function<1, kFloats, 3> {
  static constexpr std::array kFactors = {"alpha", "scale", "input_scale"};

  template <class T>
  OPYARD_ELEMENT static T apply(T x, T alpha, T scale, T input_scale) {
    return x > 0 ? x * scale : std::expm1(x * input_scale) * (alpha * scale);
  }
};

struct Sigmoid : RealFunction<1>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return 1 / (1 + std::exp(-x));
  }
};

struct Silu : Function<1, kFloats>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return x / (1 + std::exp(-x));
  }
};

struct HardSigmoid : Function<1, kFloats>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return Clamp::apply(x + 3, T(0), T(6)) / 6;
  }
};

struct HardSwish : Function<1, kFloats>, Frequent {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return x * Clamp::apply(x + 3, T(0), T(6)) / 6;
  }
};

struct Softplus : Function<1, kFloats, 2> {
  static constexpr std::array kFactors = {"beta", "threshold"};

  template <class T>
  OPYARD_ELEMENT static T apply(T x, T beta, T threshold) {
    return x * beta > threshold ? x : std::log1p(std::exp(x * beta)) / beta;
  }
};

struct Mish : Function<1, kFloats> {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return x * std::tanh(std::log1p(std::exp(x)));
  }
};

struct Gelu : Function<1, kFloats>, Basic {
  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return x * T(0.5) * std::erfc(x * T(-0.70710678118654752440));
  }
};

// (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)), which loses no digits for negative x.
struct GeluTanh : Function<1, kFloats>, Basic {
  static constexpr double kLinear = -2 * 0.79788456080286535588;  // sqrt(2 / pi)
  static constexpr double kCubic = kLinear * 0.044715;

  template <class T>
  OPYARD_ELEMENT static T apply(T x) {
    return x / (1 + std::exp(x * (T(kLinear) + T(kCubic) * x * x)));
  }
};

struct ThresholdBackward : Function<2, kNumbers, 1>, Basic {
  template <class T>
  OPYARD_ELEMENT static T apply(T x, T grad, T threshold) {
    return x <= threshold ? T(0) : grad;
  }
};

struct GeluBackward : Function<2, kFloats>, Basic {
  static constexpr double kPeak = 0.39894228040143267794;  // 1 / sqrt(2 pi)

  template <class T>
  OPYARD_ELEMENT static T apply(T grad, T x) {
    const T cdf = T(0.5) * std::erfc(x * T(-0.70710678118654752440));
    return grad * (cdf + x * T(kPeak) * std::exp(x * x * T(-0.5)));
  }
};

// GeluTanh is x s(v), for s(v) = 1 / (1 + exp(v)). With exp(-|v|), neither s nor 1 - s loses
// digits.
struct GeluTanhBackward : Function<2, kFloats>, Basic {
  template <class T>
  OPYARD_ELEMENT static T apply(T grad, T x) {
    const T v = x * (T(GeluTanh::kLinear) + T(GeluTanh::kCubic) * x * x);
    const T slope = T(GeluTanh::kLinear) + T(3 * GeluTanh::kCubic) * x * x;
    const T power = std::exp(-std::fabs(v));
    const T larger = 1 / (1 + power);
    const T smaller = power * larger;
    return grad * ((v > 0 ? smaller : larger) - x * smaller * larger * slope);
  }
};

}  // namespace opyard::common::element
