// The loops of the basic and the frequent common::element::Functions, for each instruction set.

// Without this, GCC does not interleave the polynomials of neighbouring vectors.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("schedule-insns", "sched-pressure")
#endif

#include "cpu/simd/pointwise_portable.hpp"
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/pointwise.cpp"
#include <hwy/foreach_target.h>

// Highway needs its other headers to come after that one.
#include <hwy/contrib/math/math-inl.h>

#include "cpu/simd/activations-inl.hpp"
#include "cpu/simd/element_loop-inl.hpp"
#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opyard::cpu::HWY_NAMESPACE {
namespace {

namespace element = common::element;

// A function that calls the maths library gets a vector form by an overload here.
template <class T>
HWY_INLINE Vector<T> apply_to_vector(element::Exp /*function*/, Vector<T> x) {
  return exp<T>(x);
}

template <class Function>
float apply_to_lane(float x) {
  return Function::apply(x);
}

[[maybe_unused]] HWY_NOINLINE Vector<float> lane_by_lane(float (*function)(float),
                                                         Vector<float> x) {
  std::array<float, kLanes<float>> lanes;
  store(x, lanes.data());
  for (float& lane : lanes) lane = function(lane);
  return load(lanes.data());
}

// Highway's functions hold only within a range. The lanes outside it, NaN too, go to the library.
template <class Function>
HWY_INLINE Vector<float> mended(Vector<float> result, Vector<float> x, float lowest,
                                float highest) {
  const auto is_within = hn::And(hn::Ge(x, splat(lowest)), hn::Le(x, splat(highest)));
  if (HWY_LIKELY(hn::AllTrue(hn::ScalableTag<float>(), is_within))) return result;
  return hn::IfThenElse(is_within, result, lane_by_lane(apply_to_lane<Function>, x));
}

constexpr float kHighestAngle = 39000;
constexpr float kHighestFloat = std::numeric_limits<float>::max();

template <class T>
HWY_INLINE Vector<T> apply_to_vector(element::Sin /*function*/, Vector<T> x) {
  // Highway's gives 0 for -0.
  const auto sine = hn::IfThenElse(hn::Eq(x, splat(T{0})), x, hn::Sin(hn::ScalableTag<T>(), x));
  return mended<element::Sin>(sine, x, -kHighestAngle, kHighestAngle);
}

template <class T>
HWY_INLINE Vector<T> apply_to_vector(element::Cos /*function*/, Vector<T> x) {
  return mended<element::Cos>(hn::Cos(hn::ScalableTag<T>(), x), x, -kHighestAngle, kHighestAngle);
}

template <class T>
HWY_INLINE Vector<T> apply_to_vector(element::Log /*function*/, Vector<T> x) {
  return mended<element::Log>(hn::Log(hn::ScalableTag<T>(), x), x, std::numeric_limits<T>::min(),
                              kHighestFloat);
}

template <class T>
HWY_INLINE Vector<T> apply_to_vector(element::Tanh /*function*/, Vector<T> x) {
  return hn::IfThenElse(hn::Eq(x, x), hn::Tanh(hn::ScalableTag<T>(), x), x);
}

// Near 0, where 2 cdf(x sqrt(2)) - 1 would lose its digits, the Taylor series takes over.
template <class T>
HWY_INLINE Vector<T> apply_to_vector(element::Erf /*function*/, Vector<T> x) {
  constexpr std::array<T, 8> kSeries = [] {
    std::array<T, 8> taylor{};
    double factor = 1.12837916709551257390;  // 2 / sqrt(pi)
    for (int n = 0; n < 8; factor /= -++n) taylor[7 - n] = T(factor / (2 * n + 1));
    return taylor;
  }();
  const Vector<T> tail = normal_cdf(hn::Mul(hn::Abs(x), splat(T(-1.41421356237309504880))));
  const Vector<T> far = hn::CopySignToAbs(hn::NegMulAdd(tail, splat(T(2)), splat(T(1))), x);
  return hn::IfThenElse(hn::Gt(hn::Abs(x), splat(T(0.75))), far,
                        hn::Mul(x, polynomial(hn::Mul(x, x), kSeries)));
}

template <class T>
HWY_INLINE Vector<T> apply_to_vector(element::Sigmoid /*function*/, Vector<T> x) {
  return hn::Div(splat(T(1)), hn::Add(splat(T(1)), exp<T>(hn::Neg(x))));
}

template <class T>
HWY_INLINE Vector<T> apply_to_vector(element::Silu /*function*/, Vector<T> x) {
  return silu<T>(x);
}

template <class T>
HWY_INLINE Vector<T> apply_to_vector(element::Gelu /*function*/, Vector<T> x) {
  return gelu<T>(x);
}

template <class T>
HWY_INLINE Vector<T> apply_to_vector(element::GeluTanh /*function*/, Vector<T> x) {
  return gelu_tanh<T>(x);
}

template <class T>
HWY_INLINE Vector<T> apply_to_vector(element::GeluBackward /*function*/, Vector<T> grad,
                                     Vector<T> x) {
  const Vector<T> bell = exp_of_nonpositive<T>(hn::Mul(hn::Mul(x, x), splat(T(-0.5))));
  const Vector<T> scaled = hn::Mul(x, splat(T(element::GeluBackward::kPeak)));
  return hn::Mul(grad, hn::MulAdd(scaled, bell, normal_cdf(x)));
}

template <class T>
HWY_INLINE Vector<T> apply_to_vector(element::GeluTanhBackward /*function*/, Vector<T> grad,
                                     Vector<T> x) {
  const Vector<T> square = hn::Mul(x, x);
  const Vector<T> linear = splat(T(element::GeluTanh::kLinear));
  const Vector<T> v = hn::Mul(x, hn::MulAdd(square, splat(T(element::GeluTanh::kCubic)), linear));
  const Vector<T> slope = hn::MulAdd(square, splat(T(3 * element::GeluTanh::kCubic)), linear);
  const Vector<T> power = exp_of_nonpositive<T>(hn::Neg(hn::Abs(v)));
  const Vector<T> larger = hn::Div(splat(T(1)), hn::Add(splat(T(1)), power));
  const Vector<T> smaller = hn::Mul(power, larger);
  const Vector<T> share = hn::IfThenElse(hn::Gt(v, splat(T(0))), smaller, larger);
  return hn::Mul(grad, hn::NegMulAdd(hn::Mul(hn::Mul(x, smaller), larger), slope, share));
}

template <class Function, class T, size_t... kInput>
void vector_loop(void* to, const void* const* inputs, const Scalar* /*parameters*/, int64_t count) {
  auto* out = static_cast<T*>(to);
  const std::array in = {static_cast<const T*>(inputs[kInput])...};
  constexpr int kTogether = 4;
  int64_t i = 0;
  // One vector is one long chain of dependent steps, so several go together.
  for (; i + kTogether * kLanes<T> <= count; i += kTogether * kLanes<T>) {
    std::array<Vector<T>, kTogether> results;
#pragma GCC unroll 4
    for (int v = 0; v < kTogether; ++v) {
      results[v] = apply_to_vector<T>(Function(), load(in[kInput] + i + v * kLanes<T>)...);
    }
#pragma GCC unroll 4
    for (int v = 0; v < kTogether; ++v) store(results[v], out + i + v * kLanes<T>);
  }
  for (; i < count; i += kLanes<T>) {
    store_some(apply_to_vector<T>(Function(), load_some(in[kInput] + i, count - i)...), out + i,
               count - i);
  }
}

template <class Function, class T, size_t... kInput>
constexpr Loops::Map loop_for(std::index_sequence<kInput...> /*inputs*/) {
  if constexpr (!kHasTunedLoop<Function, T> || !kTakes<Function, T>) {
    return nullptr;
  } else if constexpr (!kKeepsLoop<Function, T>) {
    return left_out;
  } else if constexpr (std::is_same_v<T, bool> && !element::kIsBasic<Function>) {
    // GCC vectorises bytes but not bools, and these functions make only 0 and 1 of 0 and 1.
    return element_loop<Function, uint8_t>;
  } else if constexpr (std::is_floating_point_v<T>) {
    if constexpr (requires(Vector<T>* x) { apply_to_vector<T>(Function(), x[kInput]...); }) {
      return vector_loop<Function, T, kInput...>;
    } else {
      return element_loop<Function, T>;
    }
  } else {
    return element_loop<Function, T>;
  }
}

template <class Function, class... Ts>
constexpr ByDType<Loops::Map> loops_of(common::TypeList<Ts...> /*types*/) {
  return {loop_for<Function, Ts>(std::make_index_sequence<Function::kInputs>())...};
}

template <class... Functions>
void add_functions(Loops& loops, common::TypeList<Functions...> /*functions*/) {
  static constexpr std::array kTuned = {loops_of<Functions>(common::ElementTypes())...};
  const auto portable = portable_pointwise_loops();
  loops.map.assign(portable.begin(), portable.end());
  for (size_t function = 0; function < kTuned.size(); ++function) {
    for (size_t dtype = 0; dtype < common::ElementTypes::kSize; ++dtype) {
      if (kTuned[function][dtype] != nullptr) loops.map[function][dtype] = kTuned[function][dtype];
    }
  }
}

void add_loops(Loops& loops) { add_functions(loops, element::Functions()); }

}  // namespace
}  // namespace opyard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opyard::cpu {
void add_pointwise_loops(InstructionSet set, Loops& loops) {
  OPYARD_BUILD_FOR(set, add_loops)(loops);
}
}  // namespace opyard::cpu
#endif
