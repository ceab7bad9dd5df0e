// Cutting the right operand of a matrix product into panels, and packing them. Highway includes
// this once for each target.
#if defined(OPYARD_PANELS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPYARD_PANELS_INL
#undef OPYARD_PANELS_INL
#else
#define OPYARD_PANELS_INL
#endif

#include <bit>

#include "cpu/simd/loops.hpp"
#include "cpu/simd/vector-inl.hpp"
#include "cpu/threads.hpp"

HWY_BEFORE_NAMESPACE();
namespace opyard::cpu::HWY_NAMESPACE {

// A tile of the result stays in registers, of which AVX-512 has 32 and the others 16.
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
// A panel of `right` is packed, and stays in the cache while all rows of `left` pass over it.
inline constexpr int64_t kPanelDepth = 384;
inline constexpr int64_t kCacheLine = 64;
// A tile takes this many steps along the depth between requests for the next panel.
inline constexpr int64_t kStepsPerFetch = 16;

template <class T>
inline constexpr int64_t kPanel = kTileVectors * kLanes<T>;

// Only float32 is worth the code for tiles of every size.
template <class T>
inline constexpr bool kIsTuned = std::is_same_v<T, float>;

template <class T>
constexpr int64_t panel_width(int64_t columns) {
  if (columns <= kLanes<T>) return kLanes<T>;
  return kIsTuned<T> && columns <= 2 * kLanes<T> ? 2 * kLanes<T> : kPanel<T>;
}

// Asks for the next panel's values a few cache lines at a time, so that they come from memory
// while this one is multiplied. A model's weights are seldom in the cache.
struct Lookahead {
  uintptr_t run = 0;
  int64_t runs = 0;
  int64_t run_bytes = 0;
  int64_t run_stride = 0;
  int64_t lines_per_fetch = 0;
  int64_t offset = 0;

  HWY_INLINE void fetch() {
    for (int64_t line = 0; line < lines_per_fetch && runs > 0; ++line) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie just outside the matrix.
      __builtin_prefetch(reinterpret_cast<const void*>(run + offset), 0, 2);
      offset += kCacheLine;
      if (offset < run_bytes) continue;
      offset = 0;
      run += run_stride;
      --runs;
    }
  }
};

// Copies a square with one vector to a side. Dealing the lanes of each pair of lines into the even
// and the odd ones, log2(lanes) times, transposes it.
template <class T>
HWY_INLINE void transpose_square(T* to, int64_t to_stride, const T* from, int64_t from_stride) {
  constexpr int kRounds = std::countr_zero(uint64_t{kLanes<T>});
  Vector<T> lines[2][kLanes<T>];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kLanes<T>; ++i) lines[0][i] = load(from + i * from_stride);
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<T> tag;
#pragma GCC unroll 4
  for (int round = 0; round < kRounds; ++round) {
    const Vector<T>* in = lines[round % 2];
    Vector<T>* out = lines[1 - round % 2];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kLanes<T> / 2; ++i) {
      out[i] = hn::ConcatEven(tag, in[2 * i + 1], in[2 * i]);
      out[i + kLanes<T> / 2] = hn::ConcatOdd(tag, in[2 * i + 1], in[2 * i]);
    }
  }
#endif
#pragma GCC unroll 16
  for (int64_t i = 0; i < kLanes<T>; ++i) store(lines[kRounds % 2][i], to + i * to_stride);
}

// Copies columns of `right` into one panel, padded with zeros.
template <class T>
HWY_NOINLINE void pack_panel(T* panel, int64_t width, const T* from, Matrix right, int64_t depth,
                             int64_t columns) {
  if (columns < width) std::fill_n(panel, depth * width, T(0));
  if (right.column_stride == 1) {
    for (int64_t k = 0; k < depth; ++k, panel += width, from += right.row_stride) {
      for (int64_t i = 0; i < columns; i += kLanes<T>)
        store(load_some(from + i, columns - i), panel + i);
    }
    return;
  }
  for (int64_t first = 0; first < columns; first += kLanes<T>) {
    const int64_t count = std::min(kLanes<T>, columns - first);
    const T* strip = from + first * right.column_stride;
    int64_t k = 0;
    if constexpr (kIsTuned<T>) {
      for (; right.row_stride == 1 && count == kLanes<T> && k + kLanes<T> <= depth;
           k += kLanes<T>) {
        transpose_square(panel + k * width + first, width, strip + k, right.column_stride);
      }
    }
    for (; k < depth; ++k) {
      for (int64_t i = 0; i < count; ++i) {
        panel[k * width + first + i] = strip[k * right.row_stride + i * right.column_stride];
      }
    }
  }
}

// The panels of `right`, in the order in which they lie in memory.
template <class T>
class Panels {
 public:
  struct Panel {
    int64_t k;
    int64_t depth;
    int64_t column;
    int64_t columns;
    const T* source;
  };

  explicit Panels(const Gemm& gemm)
      : gemm_(gemm),
        deep_(divide_up(gemm.depth, kPanelDepth)),
        wide_(divide_up(gemm.columns, kPanel<T>)),
        depth_(divide_up(divide_up(gemm.depth, deep_), kStepsPerFetch) * kStepsPerFetch) {}

  int64_t count() const { return deep_ * wide_; }
  int64_t depth() const { return depth_; }

  Panel at(int64_t k, int64_t column) const {
    const Matrix& right = gemm_.right;
    return {
        k, std::min(depth_, gemm_.depth - k), column, std::min(kPanel<T>, gemm_.columns - column),
        static_cast<const T*>(right.data) + k * right.row_stride + column * right.column_stride};
  }

  Panel operator[](int64_t index) const {
    const bool runs_down = gemm_.right.row_stride == 1;
    return at((runs_down ? index % deep_ : index / wide_) * depth_,
              (runs_down ? index / deep_ : index % wide_) * kPanel<T>);
  }

  Lookahead lookahead(int64_t index) const {
    const Matrix& right = gemm_.right;
    if (index == count() || (right.row_stride != 1 && right.column_stride != 1)) return {};
    const Panel panel = (*this)[index];
    const bool runs_down = right.row_stride == 1;
    const auto address = reinterpret_cast<uintptr_t>(panel.source);
    const auto skew = static_cast<int64_t>(address % kCacheLine);
    constexpr auto kSize = static_cast<int64_t>(sizeof(T));
    Lookahead next{address - skew, runs_down ? panel.columns : panel.depth,
                   skew + (runs_down ? panel.depth : panel.columns) * kSize,
                   (runs_down ? right.column_stride : right.row_stride) * kSize};
    next.lines_per_fetch = divide_up(next.runs * divide_up(next.run_bytes, kCacheLine),
                                     divide_up(gemm_.rows, kTileRows) * (depth_ / kStepsPerFetch));
    return next;
  }

 private:
  const Gemm& gemm_;
  int64_t deep_;
  int64_t wide_;
  int64_t depth_;  // of all but the last
};

}  // namespace opyard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
