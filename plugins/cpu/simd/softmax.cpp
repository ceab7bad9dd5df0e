// Softmax in three passes: the maximum, the exponentials and their sum, the scaling. A NaN may be
// lost in the first, but reaches every result through the sum. Its gradient takes two passes.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/softmax.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opyard::cpu::HWY_NAMESPACE {
namespace {

template <class T>
constexpr T kLowest = -std::numeric_limits<T>::infinity();

// Sums take this many terms at a time, which keeps their rounding errors small.
constexpr int64_t kTermsPerPart = 128;

template <class T>
HWY_INLINE Vector<T> row_maximum(const T* in, int64_t count) {
  Vector<T> even = splat(kLowest<T>);
  Vector<T> odd = even;
  int64_t i = 0;
  for (; i + 2 * kLanes<T> <= count; i += 2 * kLanes<T>) {
    even = hn::Max(even, load(in + i));
    odd = hn::Max(odd, load(in + i + kLanes<T>));
  }
  for (; i < count; i += kLanes<T>) even = hn::Max(even, load_some(in + i, count - i, kLowest<T>));
  return hn::MaxOfLanes(hn::ScalableTag<T>(), hn::Max(even, odd));
}

// exp(x) times a power of two, for x <= 0 or NaN. So no term is subnormal, which would be slow,
// and none is lost that still shows once it is divided by the sum.
template <class T>
HWY_INLINE Vector<T> raised_exp(Vector<T> x) {
  constexpr T kRaise = 8 * sizeof(T);
  Vector<T> rounded;
  const Vector<T> fraction = exp_fraction<T>(x, rounded);
  return hn::IfThenZeroElse(hn::Lt(x, splat(-ExpConstants<T>::kSaturatesAt)),
                            hn::Mul(fraction, power_of_two<T>(hn::Add(rounded, splat(kRaise)))));
}

// Stores kExp(in - maximum), and gives the sums by lane.
template <class T, Vector<T> (*kExp)(Vector<T>) = raised_exp<T>>
HWY_INLINE Vector<T> exponentiate(T* out, const T* in, int64_t count, Vector<T> maximum) {
  Vector<T> sum = splat(T(0));
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    const Vector<T> term = kExp(hn::Sub(load(in + i), maximum));
    store(term, out + i);
    sum = hn::Add(sum, term);
  }
  if (i == count) return sum;
  const Vector<T> last = load_some(in + i, count - i, kLowest<T>);
  const Vector<T> term = kExp(hn::Sub(last, maximum));
  store_some(term, out + i, count - i);
  return hn::Add(sum, term);
}

template <class T>
void softmax_rows(void* to, const void* from, int64_t rows, int64_t columns, int64_t row_stride) {
  constexpr int64_t kPart = kTermsPerPart * kLanes<T>;
  for (int64_t row = 0; row < rows; ++row) {
    const T* in = static_cast<const T*>(from) + row * row_stride;
    T* out = static_cast<T*>(to) + row * row_stride;
    const Vector<T> maximum = row_maximum(in, columns);
    Vector<T> sum = splat(T(0));
    for (int64_t i = 0; i < columns; i += kPart) {
      sum = hn::Add(sum, exponentiate(out + i, in + i, std::min(kPart, columns - i), maximum));
    }
    const Vector<T> scale = hn::Div(splat(T(1)), hn::SumOfLanes(hn::ScalableTag<T>(), sum));
    int64_t i = 0;
    for (; i + kLanes<T> <= columns; i += kLanes<T>) store(hn::Mul(load(out + i), scale), out + i);
    if (i < columns) {
      store_some(hn::Mul(load_some(out + i, columns - i), scale), out + i, columns - i);
    }
  }
}

template <class T>
void softmax_columns(void* to, const void* from, int64_t rows, int64_t columns,
                     int64_t row_stride) {
  const auto* in = static_cast<const T*>(from);
  auto* out = static_cast<T*>(to);
  const int64_t vectors = (columns + kLanes<T> - 1) / kLanes<T>;
  struct Totals {
    Vector<T> maximum, part, sum;
  };
  std::array<Totals, Loops::kSoftmaxColumns / kLanes<T>> totals;
  for (int64_t v = 0; v < vectors; ++v) totals[v] = {splat(kLowest<T>), splat(T(0)), splat(T(0))};

  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t v = 0, i = 0; v < vectors; ++v, i += kLanes<T>) {
      const Vector<T> x = load_some(in + row * row_stride + i, columns - i);
      totals[v].maximum = hn::Max(totals[v].maximum, x);
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    const bool ends_part = (row + 1) % kTermsPerPart == 0 || row + 1 == rows;
    for (int64_t v = 0, i = 0; v < vectors; ++v, i += kLanes<T>) {
      const Vector<T> x = load_some(in + row * row_stride + i, columns - i);
      const Vector<T> term = raised_exp<T>(hn::Sub(x, totals[v].maximum));
      store_some(term, out + row * row_stride + i, columns - i);
      totals[v].part = hn::Add(totals[v].part, term);
      if (ends_part)
        totals[v] = {totals[v].maximum, splat(T(0)), hn::Add(totals[v].sum, totals[v].part)};
    }
  }
  for (int64_t v = 0; v < vectors; ++v) totals[v].part = hn::Div(splat(T(1)), totals[v].sum);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t v = 0, i = 0; v < vectors; ++v, i += kLanes<T>) {
      T* place = out + row * row_stride + i;
      store_some(hn::Mul(load_some(place, columns - i), totals[v].part), place, columns - i);
    }
  }
}

template <class T>
void backward_rows(void* to, const void* grads, const void* probabilities, int64_t rows,
                   int64_t columns, int64_t row_stride) {
  constexpr int64_t kPart = kTermsPerPart * kLanes<T>;
  for (int64_t row = 0; row < rows; ++row) {
    const T* grad = static_cast<const T*>(grads) + row * row_stride;
    const T* p = static_cast<const T*>(probabilities) + row * row_stride;
    T* out = static_cast<T*>(to) + row * row_stride;
    Vector<T> sum = splat(T(0));
    for (int64_t i = 0; i < columns;) {
      const int64_t end = std::min(i + kPart, columns);
      Vector<T> even = splat(T(0));
      Vector<T> odd = even;
      for (; i + 2 * kLanes<T> <= end; i += 2 * kLanes<T>) {
        even = hn::MulAdd(load(grad + i), load(p + i), even);
        odd = hn::MulAdd(load(grad + i + kLanes<T>), load(p + i + kLanes<T>), odd);
      }
      for (; i < end; i += kLanes<T>) {
        even = hn::MulAdd(load_some(grad + i, end - i), load_some(p + i, end - i), even);
      }
      sum = hn::Add(sum, hn::Add(even, odd));
    }
    sum = hn::SumOfLanes(hn::ScalableTag<T>(), sum);
    int64_t i = 0;
    for (; i + kLanes<T> <= columns; i += kLanes<T>) {
      store(hn::Mul(load(p + i), hn::Sub(load(grad + i), sum)), out + i);
    }
    if (const int64_t rest = columns - i; rest > 0) {
      const Vector<T> centred = hn::Sub(load_some(grad + i, rest), sum);
      store_some(hn::Mul(load_some(p + i, rest), centred), out + i, rest);
    }
  }
}

template <class T>
void backward_columns(void* to, const void* grads, const void* probabilities, int64_t rows,
                      int64_t columns, int64_t row_stride) {
  const auto* grad = static_cast<const T*>(grads);
  const auto* p = static_cast<const T*>(probabilities);
  const int64_t vectors = (columns + kLanes<T> - 1) / kLanes<T>;
  struct Totals {
    Vector<T> part, sum;
  };
  std::array<Totals, Loops::kSoftmaxColumns / kLanes<T>> totals;
  for (int64_t v = 0; v < vectors; ++v) totals[v] = {splat(T(0)), splat(T(0))};

  for (int64_t row = 0; row < rows; ++row) {
    const bool ends_part = (row + 1) % kTermsPerPart == 0 || row + 1 == rows;
    for (int64_t v = 0, i = 0; v < vectors; ++v, i += kLanes<T>) {
      const int64_t at = row * row_stride + i;
      totals[v].part = hn::MulAdd(load_some(grad + at, columns - i), load_some(p + at, columns - i),
                                  totals[v].part);
      if (ends_part) totals[v] = {splat(T(0)), hn::Add(totals[v].sum, totals[v].part)};
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t v = 0, i = 0; v < vectors; ++v, i += kLanes<T>) {
      const int64_t at = row * row_stride + i;
      const Vector<T> centred = hn::Sub(load_some(grad + at, columns - i), totals[v].sum);
      store_some(hn::Mul(load_some(p + at, columns - i), centred), static_cast<T*>(to) + at,
                 columns - i);
    }
  }
}

// A row that is masked throughout becomes zeros. These terms meet the values before they are
// divided, so raised ones could overflow.
float exponentiate_scores(float* scores, int64_t count) {
  const Vector<float> largest = row_maximum(scores, count);
  const Vector<float> shift = hn::IfThenZeroElse(hn::Eq(largest, splat(kLowest<float>)), largest);
  const Vector<float> sum =
      exponentiate<float, exp_of_nonpositive<float>>(scores, scores, count, shift);
  return hn::GetLane(hn::SumOfLanes(hn::ScalableTag<float>(), sum));
}

void add_bias(float* scores, const void* mask, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) scores[i] += static_cast<const float*>(mask)[i];
}

void hide_where_false(float* scores, const void* mask, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    scores[i] += static_cast<const uint8_t*>(mask)[i] != 0 ? 0.0F : kLowest<float>;
  }
}

void add_loops(Loops& loops) {
  loops.exponentiate_scores = exponentiate_scores;
  loops.mask_scores[kIndexOf<float>] = add_bias;
  loops.mask_scores[kIndexOf<bool>] = hide_where_false;
  loops.softmax_backward_rows[kIndexOf<float>] = backward_rows<float>;
  loops.softmax_backward_rows[kIndexOf<double>] = backward_rows<double>;
  loops.softmax_backward_columns[kIndexOf<float>] = backward_columns<float>;
  loops.softmax_backward_columns[kIndexOf<double>] = backward_columns<double>;
  loops.softmax_rows[kIndexOf<float>] = softmax_rows<float>;
  loops.softmax_rows[kIndexOf<double>] = softmax_rows<double>;
  loops.softmax_columns[kIndexOf<float>] = softmax_columns<float>;
  loops.softmax_columns[kIndexOf<double>] = softmax_columns<double>;
}

}  // namespace
}  // namespace opyard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opyard::cpu {
void add_softmax_loops(InstructionSet set, Loops& loops) {
  OPYARD_BUILD_FOR(set, add_loops)(loops);
}
}  // namespace opyard::cpu
#endif
