// The loops of common::element::Reducers.
#include "cpu/simd/kept_reducers.hpp"
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/reduce.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opyard::cpu::HWY_NAMESPACE {
namespace {

template <class Reducer, class T>
HWY_INLINE void combine_into(T* totals, const T* values, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) totals[i] = Reducer::combine(totals[i], values[i]);
}

// Folds kWidth running totals and `count` more values. Each step takes what whole rounds of its
// width there are, and hands half as many totals to the next.
template <class Reducer, int64_t kWidth, class T>
HWY_INLINE T fold_narrowing(T* totals, const T* values, int64_t count) {
  for (; count >= kWidth; values += kWidth, count -= kWidth) {
    combine_into<Reducer>(totals, values, kWidth);
  }
  if constexpr (kWidth == 1) {
    return totals[0];
  } else {
    combine_into<Reducer>(totals, totals + kWidth / 2, kWidth / 2);
    return fold_narrowing<Reducer, kWidth / 2>(totals, values, count);
  }
}

template <class Reducer, int64_t kWidth, class T>
HWY_INLINE T fold_run(const T* values, int64_t count) {
  std::array<T, kWidth> totals;
  totals.fill(Reducer::template identity<T>());
  return fold_narrowing<Reducer, kWidth>(totals.data(), values, count);
}

template <class Reducer, class T>
void fold_rows(void* to, const void* from, int64_t rows, int64_t columns, int64_t row_stride) {
  constexpr int64_t kWide = 32;  // enough totals to hide the latency of an addition
  auto* out = static_cast<T*>(to);
  for (int64_t row = 0; row < rows; ++row) {
    const T* values = static_cast<const T*>(from) + row * row_stride;
    out[row] = columns >= kWide ? fold_run<Reducer, kWide>(values, columns)
                                : fold_run<Reducer, 2>(values, columns);
  }
}

template <class Reducer, class T>
HWY_NOINLINE void fold_down(T* out, const T* in, int64_t rows, int64_t columns,
                            int64_t row_stride) {
  std::fill_n(out, columns, Reducer::template identity<T>());
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4) {
    const T* a = in + row * row_stride;
    const T* b = a + row_stride;
    const T* c = b + row_stride;
    const T* d = c + row_stride;
#pragma omp simd
    for (int64_t i = 0; i < columns; ++i) {
      out[i] = Reducer::combine(
          out[i], Reducer::combine(Reducer::combine(a[i], b[i]), Reducer::combine(c[i], d[i])));
    }
  }
  for (; row < rows; ++row) combine_into<Reducer>(out, in + row * row_stride, columns);
}

// Short rows without gaps between them are first folded several at a time, as one long row.
template <class Reducer, class T>
void fold_columns(void* to, const void* from, int64_t rows, int64_t columns, int64_t row_stride) {
  constexpr int64_t kJoined = 16;
  auto* out = static_cast<T*>(to);
  const auto* in = static_cast<const T*>(from);
  if (columns >= kShortRow || row_stride != columns || rows < 4 * kJoined) {
    return fold_down<Reducer>(out, in, rows, columns, row_stride);
  }
  std::array<T, kJoined * kShortRow> totals;
  fold_down<Reducer>(totals.data(), in, rows / kJoined, kJoined * columns, kJoined * columns);
  const int64_t rest = rows % kJoined;
  combine_into<Reducer>(totals.data(), in + (rows - rest) * columns, rest * columns);
  fold_down<Reducer>(out, totals.data(), kJoined, columns, columns);
}

// Those that working_dtype() in cpu/reduction/reductions.cpp asks for.
template <class Reducer, class T>
constexpr bool kHasLoops =
    std::is_floating_point_v<T> || std::is_same_v<T, int64_t> ||
    (std::is_same_v<Reducer, common::element::Sum> && std::is_integral_v<T>) ||
    (std::is_same_v<Reducer, common::element::Product> && std::is_same_v<T, bool>);

template <class Reducer, class T>
void add_folds(Loops& loops) {
  if constexpr (kHasLoops<Reducer, T>) {
    constexpr size_t kReducer = common::element::Reducers::index_of<Reducer>();
    constexpr bool kIsKept = keeps_reducer<Reducer>() && computes_in(dtype_of<T>);
    loops.fold_rows[kReducer][kIndexOf<T>] = kept_if(kIsKept, fold_rows<Reducer, T>);
    loops.fold_columns[kReducer][kIndexOf<T>] = kept_if(kIsKept, fold_columns<Reducer, T>);
  }
}

template <class Reducer, class... Ts>
void add_reducer(Loops& loops, common::TypeList<Ts...> /*types*/) {
  (add_folds<Reducer, Ts>(loops), ...);
}

template <class... Reducers>
void add_reducers(Loops& loops, common::TypeList<Reducers...> /*reducers*/) {
  (add_reducer<Reducers>(loops, common::ElementTypes()), ...);
}

void add_loops(Loops& loops) { add_reducers(loops, common::element::Reducers()); }

}  // namespace
}  // namespace opyard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opyard::cpu {
void add_reduce_loops(InstructionSet set, Loops& loops) { OPYARD_BUILD_FOR(set, add_loops)(loops); }
}  // namespace opyard::cpu
#endif
