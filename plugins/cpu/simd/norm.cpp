// The loops of normalisation.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/norm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opyard::cpu::HWY_NAMESPACE {
namespace {

// The sum of (in - centre), or of its squares. Parts are added in double, to keep the error small.
template <bool kSquares, class T>
HWY_INLINE double sum_of_deviations(const T* in, int64_t count, T centre) {
  constexpr int64_t kPart = 128 * kLanes<T>;
  const auto add = [centre](Vector<T> sum, Vector<T> x) HWY_ATTR {
    const Vector<T> deviation = hn::Sub(x, splat(centre));
    return kSquares ? hn::MulAdd(deviation, deviation, sum) : hn::Add(sum, deviation);
  };
  double total = 0;
  for (int64_t i = 0; i < count;) {
    const int64_t end = std::min(i + kPart, count);
    Vector<T> even = splat(T(0));
    Vector<T> odd = even;
    for (; i + 2 * kLanes<T> <= end; i += 2 * kLanes<T>) {
      even = add(even, load(in + i));
      odd = add(odd, load(in + i + kLanes<T>));
    }
    for (; i < end; i += kLanes<T>) even = add(even, load_some(in + i, end - i, centre));
    total += hn::GetLane(hn::SumOfLanes(hn::ScalableTag<T>(), hn::Add(even, odd)));
  }
  return total;
}

// Two passes, so that a large mean does not swamp the variance.
template <class T>
Moments moments(const void* from, int64_t count) {
  const auto* in = static_cast<const T*>(from);
  const double share = 1 / static_cast<double>(count);
  const double mean = sum_of_deviations<false>(in, count, T(0)) * share;
  return {mean, sum_of_deviations<true>(in, count, static_cast<T>(mean)) * share};
}

template <class T>
double mean_square(const void* in, int64_t count) {
  return sum_of_deviations<true>(static_cast<const T*>(in), count, T(0)) /
         static_cast<double>(count);
}

template <class T>
void normalize(void* to, const void* from, int64_t count, double mean, double scale,
               const void* weights, const void* biases) {
  const Vector<T> centre = splat(static_cast<T>(mean));
  const Vector<T> factor = splat(static_cast<T>(scale));
  const auto step = [=](int64_t i, int64_t some) HWY_ATTR {
    Vector<T> x =
        hn::Mul(hn::Sub(load_some(static_cast<const T*>(from) + i, some), centre), factor);
    if (weights != nullptr) x = hn::Mul(x, load_some(static_cast<const T*>(weights) + i, some));
    if (biases != nullptr) x = hn::Add(x, load_some(static_cast<const T*>(biases) + i, some));
    store_some(x, static_cast<T*>(to) + i, some);
  };
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) step(i, kLanes<T>);
  if (i < count) step(i, count - i);
}

template <class T>
void scale_and_shift(void* to, const void* from, int64_t count, double scale, double shift) {
  const auto* in = static_cast<const T*>(from);
  auto* out = static_cast<T*>(to);
  const Vector<T> factor = splat(static_cast<T>(scale));
  const Vector<T> term = splat(static_cast<T>(shift));
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>)
    store(hn::MulAdd(load(in + i), factor, term), out + i);
  if (i < count)
    store_some(hn::MulAdd(load_some(in + i, count - i), factor, term), out + i, count - i);
}

void add_loops(Loops& loops) {
  loops.norm[kIndexOf<float>] = {moments<float>, mean_square<float>, normalize<float>,
                                 scale_and_shift<float>};
  loops.norm[kIndexOf<double>] = {moments<double>, mean_square<double>, normalize<double>,
                                  scale_and_shift<double>};
}

}  // namespace
}  // namespace opyard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opyard::cpu {
void add_norm_loops(InstructionSet set, Loops& loops) { OPYARD_BUILD_FOR(set, add_loops)(loops); }
}  // namespace opyard::cpu
#endif
