// A blocked matrix product.
#include <memory>
#include <span>

#include "cpu/kept.hpp"
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/gemm.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/panels-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opyard::cpu::HWY_NAMESPACE {
namespace {

// Each is most of a second-level cache.
constexpr int64_t kTallBytes = 768 * int64_t{1024};
constexpr int64_t kPanelsAtOnce = 8;

template <class T>
HWY_INLINE Vector<T> multiply_add(Vector<T> a, Vector<T> b, Vector<T> c) {
  if constexpr (std::is_floating_point_v<T>) {
    return hn::MulAdd(a, b, c);
  } else {
    return hn::Add(hn::Mul(a, b), c);
  }
}

template <class T>
struct Tile {
  const T* left;
  int64_t left_row_stride;
  int64_t left_column_stride;
  const T* panel;  // `depth` rows of whole vectors
  int64_t depth;
  T* out;
  int64_t out_stride;
  int64_t columns;
  T alpha;
  T beta;
  const T* addend;  // what beta scales
  int64_t addend_stride;
  Lookahead next;

  void move_down(int64_t rows) {
    left += rows * left_row_stride;
    out += rows * out_stride;
    addend += rows * addend_stride;
  }

  void fetch_out(int64_t rows) const {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < columns; i += kCacheLine / int64_t{sizeof(T)}) {
        __builtin_prefetch(out + row * out_stride + i, 0, 2);
      }
    }
  }
};

// For a tile at the edge, whose last vectors are cut short.
template <class T>
HWY_NOINLINE void store_partly(const Tile<T>& tile, const Vector<T>* products, int64_t rows,
                               int64_t vectors) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t v = 0, i = 0; i < tile.columns; ++v, i += kLanes<T>) {
      Vector<T> value = products[row * vectors + v];
      if (tile.beta != 0) {
        const Vector<T> old =
            load_some(tile.addend + row * tile.addend_stride + i, tile.columns - i);
        value = multiply_add<T>(old, splat(tile.beta), value);
      }
      store_some(value, tile.out + row * tile.out_stride + i, tile.columns - i);
    }
  }
}

template <class T, int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(Tile<T>& tile) {
  constexpr int kCount = kRows * kVectors;
  Vector<T> sums[kCount];
#pragma GCC unroll 32
  for (Vector<T>& sum : sums) sum = splat(T(0));
  const int64_t down = tile.left_row_stride;
  const int64_t along = tile.left_column_stride;
  const T* left = tile.left;
  const T* right = tile.panel;
  for (int64_t rest = tile.depth; rest > 0; rest -= kStepsPerFetch) {
    tile.next.fetch();
    const T* end = right + std::min(rest, kStepsPerFetch) * kVectors * kLanes<T>;
    do {
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const Vector<T> factor = splat(left[row * down]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          Vector<T>& sum = sums[row * kVectors + v];
          sum = multiply_add<T>(factor, load(right + v * kLanes<T>), sum);
        }
      }
      left += along;
      right += kVectors * kLanes<T>;
    } while (right != end);
  }
#pragma GCC unroll 32
  for (Vector<T>& sum : sums) sum = hn::Mul(sum, splat(tile.alpha));

  if (!kIsTuned<T> || tile.columns < kVectors * kLanes<T>) {
    Vector<T> products[kCount];
#pragma GCC unroll 32
    for (int i = 0; i < kCount; ++i) products[i] = sums[i];
    return store_partly(tile, products, kRows, kVectors);
  }
  if (tile.beta != 0) {
#pragma GCC unroll 32
    for (int i = 0; i < kCount; ++i) {
      const T* old = tile.addend + i / kVectors * tile.addend_stride + i % kVectors * kLanes<T>;
      sums[i] = multiply_add<T>(load(old), splat(tile.beta), sums[i]);
    }
  }
  T* const out = tile.out;
  const int64_t stride = tile.out_stride;
#pragma GCC unroll 32
  for (int i = 0; i < kCount; ++i) {
    store(sums[i], out + i / kVectors * stride + i % kVectors * kLanes<T>);
  }
}

// Takes as many of the rows as it has a tile for, and says how many.
template <class T, int kVectors>
int64_t multiply_some_rows(Tile<T>& tile, int64_t rows) {
  if constexpr (kIsTuned<T>) {
    if (rows == 8 || rows == 4 || rows == 5) return multiply_tile<T, 4, kVectors>(tile), 4;
    if (rows == 2 || rows == 3) return multiply_tile<T, 2, kVectors>(tile), 2;
  }
  if (rows >= kTileRows) return multiply_tile<T, kTileRows, kVectors>(tile), kTileRows;
  return multiply_tile<T, 1, kVectors>(tile), 1;
}

template <class T>
void multiply_panel(Tile<T>& tile, int64_t rows) {
  const int64_t width = panel_width<T>(tile.columns);
  auto multiply =
      width == kLanes<T> ? multiply_some_rows<T, 1> : multiply_some_rows<T, kTileVectors>;
  if constexpr (kIsTuned<T>) {
    if (width == 2 * kLanes<T>) multiply = multiply_some_rows<T, 2>;
  }
  for (int64_t taken = multiply(tile, rows); taken < rows; taken = multiply(tile, rows -= taken)) {
    tile.move_down(taken);
  }
}

template <class T>
T dot(const T* a, const T* b, int64_t count) {
  std::array<Vector<T>, 4> sums;
  sums.fill(splat(T(0)));
  int64_t k = 0;
  for (; k + 4 * kLanes<T> <= count; k += 4 * kLanes<T>) {
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) {
      sums[v] = multiply_add<T>(load(a + k + v * kLanes<T>), load(b + k + v * kLanes<T>), sums[v]);
    }
  }
  Vector<T> sum = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
  for (; k < count; k += kLanes<T>) {
    sum = multiply_add<T>(load_some(a + k, count - k), load_some(b + k, count - k), sum);
  }
  return hn::GetLane(hn::SumOfLanes(hn::ScalableTag<T>(), sum));
}

// A result of very few rows or columns does not repay packing. Both operands run along the depth,
// and the larger is read once.
template <class T>
void multiply_by_dots(const Gemm& gemm) {
  const T alpha = common::convert_scalar<T>(gemm.alpha);
  const T beta = common::convert_scalar<T>(gemm.beta);
  const bool is_wide = gemm.rows < gemm.columns;
  for (int64_t outer = 0; outer < std::max(gemm.rows, gemm.columns); ++outer) {
    for (int64_t inner = 0; inner < std::min(gemm.rows, gemm.columns); ++inner) {
      const int64_t row = is_wide ? inner : outer;
      const int64_t column = is_wide ? outer : inner;
      const T* left = static_cast<const T*>(gemm.left.data) + row * gemm.left.row_stride;
      const T* right = static_cast<const T*>(gemm.right.data) + column * gemm.right.column_stride;
      T* out = static_cast<T*>(gemm.out) + row * gemm.out_stride + column;
      const T* addend = gemm.bias != nullptr ? static_cast<const T*>(gemm.bias) + column : out;
      *out = alpha * dot(left, right, gemm.depth) + (beta == 0 ? T(0) : beta * *addend);
    }
  }
}

template <class T>
struct alignas(kCacheLine) PanelRow {
  std::array<T, kPanel<T>> values;
};

// Packs a panel, and gives the tile of its first rows.
template <class T>
Tile<T> start_panel(const Gemm& gemm, const typename Panels<T>::Panel& panel, PanelRow<T>* room) {
  T* packed = reinterpret_cast<T*>(room);
  pack_panel(packed, panel_width<T>(panel.columns), panel.source, gemm.right, panel.depth,
             panel.columns);
  T* out = static_cast<T*>(gemm.out) + panel.column;
  const bool adds_bias = panel.k == 0 && gemm.bias != nullptr;
  return {.left = static_cast<const T*>(gemm.left.data) + panel.k * gemm.left.column_stride,
          .left_row_stride = gemm.left.row_stride,
          .left_column_stride = gemm.left.column_stride,
          .panel = packed,
          .depth = panel.depth,
          .out = out,
          .out_stride = gemm.out_stride,
          .columns = panel.columns,
          .alpha = common::convert_scalar<T>(gemm.alpha),
          .beta = panel.k == 0 ? common::convert_scalar<T>(gemm.beta) : T(1),
          .addend = adds_bias ? static_cast<const T*>(gemm.bias) + panel.column : out,
          .addend_stride = adds_bias ? 0 : gemm.out_stride};
}

// A tall `left` does not stay in the cache from one panel to the next. So several panels do, and
// each strip of rows passes over them all.
template <class T>
void multiply_tall(const Gemm& gemm) {
  const Panels<T> panels(gemm);
  const std::unique_ptr<PanelRow<T>[]> room(new PanelRow<T>[kPanelsAtOnce * panels.depth()]);
  std::array<Tile<T>, kPanelsAtOnce> tiles;
  for (int64_t k = 0; k < gemm.depth; k += panels.depth()) {
    for (int64_t column = 0; column < gemm.columns;) {
      int64_t count = 0;
      for (; count < kPanelsAtOnce && column < gemm.columns; ++count, column += kPanel<T>) {
        tiles[count] = start_panel(gemm, panels.at(k, column), &room[count * panels.depth()]);
      }
      for (int64_t row = 0; row < gemm.rows; row += kTileRows) {
        for (Tile<T>& tile : std::span(tiles).first(count)) {
          if (row > 0) tile.move_down(kTileRows);
          const int64_t rows = std::min<int64_t>(kTileRows, gemm.rows - row);
          tile.fetch_out(rows);
          multiply_panel(tile, rows);
        }
      }
    }
  }
}

template <class T>
void multiply(const Gemm& gemm) {
  if (std::min(gemm.rows, gemm.columns) <= 4 && gemm.left.column_stride == 1 &&
      gemm.right.row_stride == 1) {
    return multiply_by_dots<T>(gemm);
  }
  const Panels<T> panels(gemm);
  if (gemm.rows * panels.depth() * int64_t{sizeof(T)} > kTallBytes) return multiply_tall<T>(gemm);
  std::array<PanelRow<T>, 128> few;
  const std::unique_ptr<PanelRow<T>[]> many(
      panels.depth() > std::ssize(few) ? new PanelRow<T>[panels.depth()] : nullptr);
  for (int64_t index = 0; index < panels.count(); ++index) {
    Tile<T> tile = start_panel(gemm, panels[index], many ? many.get() : few.data());
    tile.next = panels.lookahead(index + 1);
    multiply_panel(tile, gemm.rows);
  }
}

// Integers are multiplied as unsigned ones, which wrap.
void add_loops(Loops& loops) {
  loops.has_tuned_gemm = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;
  loops.gemm[kIndexOf<float>] = kept_if(computes_in(DType::Float32), multiply<float>);
  loops.gemm[kIndexOf<double>] = kept_if(computes_in(DType::Float64), multiply<double>);
  loops.gemm[kIndexOf<int32_t>] = kept_if(computes_in(DType::Int32), multiply<uint32_t>);
  loops.gemm[kIndexOf<int64_t>] = kept_if(computes_in(DType::Int64), multiply<uint64_t>);
}

}  // namespace
}  // namespace opyard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opyard::cpu {
void add_gemm_loops(InstructionSet set, Loops& loops) { OPYARD_BUILD_FOR(set, add_loops)(loops); }
}  // namespace opyard::cpu
#endif
