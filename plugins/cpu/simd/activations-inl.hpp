// Activations of whole vectors. Highway includes this once for each target.
#if defined(OPYARD_ACTIVATIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPYARD_ACTIVATIONS_INL
#undef OPYARD_ACTIVATIONS_INL
#else
#define OPYARD_ACTIVATIONS_INL
#endif

#include "common/pointwise/elements/activations.hpp"
#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opyard::cpu::HWY_NAMESPACE {

// NaN stays, which Max does not promise.
HWY_INLINE Vector<float> relu(Vector<float> x) {
  return hn::IfThenZeroElse(hn::Lt(x, splat(0.0F)), x);
}

HWY_INLINE Vector<float> relu6(Vector<float> x) {
  return hn::IfThenElse(hn::Gt(x, splat(6.0F)), splat(6.0F), relu(x));
}

template <class T>
HWY_INLINE Vector<T> silu(Vector<T> x) {
  return hn::Div(x, hn::Add(splat(T(1)), exp<T>(hn::Neg(x))));
}

template <class T>
HWY_INLINE Vector<T> gelu(Vector<T> x) {
  return hn::Mul(x, normal_cdf(x));
}

template <class T>
HWY_INLINE Vector<T> gelu_tanh(Vector<T> x) {
  using common::element::GeluTanh;
  const Vector<T> factor =
      hn::MulAdd(hn::Mul(x, x), splat(T(GeluTanh::kCubic)), splat(T(GeluTanh::kLinear)));
  return hn::Div(x, hn::Add(splat(T(1)), exp<T>(hn::Mul(x, factor))));
}

}  // namespace opyard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
