// The loops of normalisation.
#include <cmath>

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
HWY_INLINE Moments moments_from(T origin, const T* in, int64_t count) {
  const double share = 1 / static_cast<double>(count);
  const double mean = origin + sum_of_deviations<false>(in, count, origin) * share;
  return {mean, sum_of_deviations<true>(in, count, static_cast<T>(mean)) * share};
}

// Measured from its first element, a flat run has exactly that mean and no variance. An outlier
// there would cost the others their digits, so then the run is measured again.
template <class T>
Moments moments(const void* from, int64_t count) {
  constexpr double kMostDeviations = 4;
  const auto* in = static_cast<const T*>(from);
  const Moments first = moments_from(in[0], in, count);
  if (!std::isfinite(first.mean)) return moments_from(T(0), in, count);
  const double distance = (first.mean - in[0]) / kMostDeviations;
  if (distance * distance <= first.variance) return first;
  return moments_from(static_cast<T>(first.mean), in, count);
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
void scale_and_shift(void* to, const void* from, int64_t count, double mean, double scale,
                     double shift) {
  const Vector<T> centre = splat(static_cast<T>(mean));
  const Vector<T> factor = splat(static_cast<T>(scale));
  const Vector<T> term = splat(static_cast<T>(shift));
  const auto step = [=](int64_t i, int64_t some) HWY_ATTR {
    const Vector<T> x = hn::Sub(load_some(static_cast<const T*>(from) + i, some), centre);
    store_some(hn::MulAdd(x, factor, term), static_cast<T*>(to) + i, some);
  };
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) step(i, kLanes<T>);
  if (i < count) step(i, count - i);
}

template <class T>
void scale_and_shift_each(void* to, const void* from, int64_t count, const void* means,
                          const void* scales, const void* shifts) {
  const auto step = [=](int64_t i, int64_t some) HWY_ATTR {
    const auto read = [=](const void* list)
                          HWY_ATTR { return load_some(static_cast<const T*>(list) + i, some); };
    store_some(hn::MulAdd(hn::Sub(read(from), read(means)), read(scales), read(shifts)),
               static_cast<T*>(to) + i, some);
  };
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) step(i, kLanes<T>);
  if (i < count) step(i, count - i);
}

template <class T>
void add_loops_of(Loops& loops) {
  loops.norm[kIndexOf<T>] = {moments<T>, mean_square<T>, normalize<T>, scale_and_shift<T>,
                             scale_and_shift_each<T>};
}

void add_loops(Loops& loops) {
  add_loops_of<float>(loops);
  add_loops_of<double>(loops);
}

}  // namespace
}  // namespace opyard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opyard::cpu {
void add_norm_loops(InstructionSet set, Loops& loops) { OPYARD_BUILD_FOR(set, add_loops)(loops); }
}  // namespace opyard::cpu
#endif
