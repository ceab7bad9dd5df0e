// Pointwise functions that only this backend has.
#pragma once

#include "common/pointwise/elements/activations.hpp"

namespace opyard::cuda::kernels {

struct GatedSilu : common::element::Function<2, common::kFloats> {
  template <class T>
  OPYARD_ELEMENT static T apply(T gate, T value) {
    return common::element::Silu::apply(gate) * value;
  }
};

// With 16-bit elements, erfc() takes longer than the memory does. This is a least-squares fit to
// the base-2 logarithm of the normal distribution's tail. The tail's relative error is below 2e-5
// up to 6, and below 3e-4 beyond, where float16 has underflowed: a small part of a rounding.
struct ShortGelu : common::element::Function<1, common::kFloats> {
  __device__ __forceinline__ static float apply(float x) {
    constexpr float kTailVanishes = 15;
    constexpr float kCoefficients[] = {
        -1.79490134e-09F, 1.35381555e-07F, -4.44617353e-06F, 8.41877627e-05F, -0.00103057735F,
        0.0087314453F,    -0.0541619323F,  -0.458490968F,    -1.15114355F,    -1.00001645F};
    const float distance = fminf(fabsf(x), kTailVanishes);
    float logarithm = kCoefficients[0];
#pragma unroll
    for (size_t i = 1; i < sizeof kCoefficients / sizeof(float); ++i) {
      logarithm = fmaf(logarithm, distance, kCoefficients[i]);
    }
    const float tail = exp2f(logarithm);
    return x * (x > 0 ? 1 - tail : tail);
  }
};

// The function as it is computed for results of type T.
template <class T, class Function>
using ForResultsOf =
    std::conditional_t<common::ShortFloat<T> && std::is_same_v<Function, common::element::Gelu>,
                       ShortGelu, Function>;

}  // namespace opyard::cuda::kernels
