// Products with packed panels, and what follows them while the result is still in the cache.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/packed.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/activations-inl.hpp"
#include "cpu/simd/panels-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opyard::cpu::HWY_NAMESPACE {
namespace {

static_assert(kTileRows == PackedLoops::kTileRows);
constexpr int64_t kSize = sizeof(float);
constexpr int64_t kWidth = kPanel<float>;
// A tile asks for one line of the next panel each time that it has read four of this one.
constexpr int64_t kStepsPerRequest = std::min<int64_t>(64 / kWidth, 4);

// Goes through the upcoming weights in step with the product. Its last requests may lie outside
// them.
struct Requests {
  uintptr_t address;
  uintptr_t run_end;
  int64_t pace;
  int64_t run_bytes;
  int64_t stride;

  Requests(const Upcoming& next, int64_t count)
      : address(reinterpret_cast<uintptr_t>(next.data)),
        run_end(reinterpret_cast<uintptr_t>(next.data + next.length)),
        pace(std::min(divide_up(next.runs * next.length * kSize, count), kCacheLine)),
        run_bytes(next.length * kSize),
        stride(next.stride * kSize) {}

  HWY_INLINE void make_one() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
    address += pace;
    if (HWY_UNLIKELY(address >= run_end)) {
      address += stride - run_bytes;
      run_end += stride;
    }
  }
};

// Left to itself, GCC reorders the unrolled steps until some sums no longer fit in registers.
HWY_INLINE void accumulate(Vector<float>& sum, Vector<float> a, Vector<float> b) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// See Destination::norm.
HWY_INLINE Vector<float> normalized(Vector<float> x, const float* norm, int64_t stride,
                                    int64_t count = kLanes<float>) {
  return hn::MulAdd(hn::Sub(x, load_some(norm, count)), load_some(norm + stride, count),
                    load_some(norm + 2 * stride, count));
}

struct Tile {
  const int64_t* rows;
  Destination to;
  Requests requests;
};

template <int kVectors>
HWY_INLINE int64_t place_of(int sum, const Destination& to) {
  return sum / kVectors * to.stride + sum % kVectors * kLanes<float>;
}

template <int kCount, int kVectors>
HWY_INLINE void add_to_tile(Vector<float> (&sums)[kCount], const float* terms,
                            const Destination& to) {
#pragma GCC unroll 32
  for (int i = 0; i < kCount; ++i) {
    sums[i] = hn::Add(sums[i], load(terms + place_of<kVectors>(i, to)));
  }
}

template <int kCount, int kVectors>
HWY_INLINE void store_tile(Vector<float> (&sums)[kCount], const Destination& to) {
  if (to.resumes) add_to_tile<kCount, kVectors>(sums, to.out, to);
  if (to.norm != nullptr) {
    // Column by column, since the registers hold the terms of only one.
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
#pragma GCC unroll 8
      for (int i = v; i < kCount; i += kVectors) {
        sums[i] = normalized(sums[i], to.norm + v * kLanes<float>, to.stride);
      }
    }
  }
  if (to.addend != nullptr) add_to_tile<kCount, kVectors>(sums, to.addend, to);
  if (to.activation == Activation::Relu) {
#pragma GCC unroll 32
    for (Vector<float>& sum : sums) sum = relu(sum);
  }
#pragma GCC unroll 32
  for (int i = 0; i < kCount; ++i) store(sums[i], to.out + place_of<kVectors>(i, to));
}

template <int kCount, int kVectors>
HWY_INLINE void start_tile(Vector<float> (&sums)[kCount], const Destination& to) {
  const float* first = to.addend != nullptr ? to.addend : to.out;
#pragma GCC unroll 32
  for (int i = 0; i < kCount; ++i) {
    sums[i] = to.bias != nullptr ? load(to.bias + i % kVectors * kLanes<float>) : splat(0.0F);
    __builtin_prefetch(first + place_of<kVectors>(i, to), 0, 2);
  }
}

template <int kRows, int kVectors, bool kCopies = false>
HWY_NOINLINE void multiply_tile(const PanelProduct& product, Tile& tile) {
  constexpr int kCount = kRows * kVectors;
  const Destination to = tile.to;
  Vector<float> sums[kCount];
  start_tile<kCount, kVectors>(sums, to);

  const float* right = kCopies ? product.source.data : product.panel;
  const int64_t right_stride = kCopies ? product.source.stride : kWidth;
  float* copy = product.source.panel;
  Requests requests = tile.requests;
  const int64_t length = product.run_length;
  for (const int64_t run : product.runs) {
    std::array<const float*, kRows> left;
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) left[row] = product.left + tile.rows[row] + run;
    const auto step = [&](int64_t k) HWY_ATTR __attribute__((always_inline)) {
      Vector<float> weights[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        weights[v] = load(right + v * kLanes<float>);
        if constexpr (kCopies) store(weights[v], copy + v * kLanes<float>);
      }
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const Vector<float> factor = splat(left[row][k]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          accumulate(sums[row * kVectors + v], factor, weights[v]);
        }
      }
      right += right_stride;
      if constexpr (kCopies) copy += kWidth;
    };
    int64_t k = 0;
    for (; k + kStepsPerRequest <= length; k += kStepsPerRequest) {
      requests.make_one();
#pragma GCC unroll 4
      for (int64_t i = 0; i < kStepsPerRequest; ++i) step(k + i);
    }
    for (; kStepsPerRequest > 1 && k < length; ++k) step(k);
  }
  tile.requests = requests;

  store_tile<kCount, kVectors>(sums, to);
}

using MultiplyTile = void (*)(const PanelProduct&, Tile&);

template <int... kIndex>
constexpr auto list_tiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array<MultiplyTile, sizeof...(kIndex)>{
      multiply_tile<kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
}

MultiplyTile tile_for(int64_t rows, int64_t columns) {
  static constexpr auto kTiles =
      list_tiles(std::make_integer_sequence<int, kTileRows * kTileVectors>());
  return kTiles[(rows - 1) * kTileVectors + (columns - 1) / kLanes<float>];
}

template <int... kIndex>
constexpr auto list_copying_tiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array<MultiplyTile, kTileRows>{multiply_tile<kIndex + 1, kTileVectors, true>...};
}

constexpr auto kCopyingTiles = list_copying_tiles(std::make_integer_sequence<int, kTileRows>());

// A tile whose last vector is cut short is worked out in a copy.
HWY_NOINLINE void multiply_ragged_tile(const PanelProduct& product, Tile& tile, int64_t rows) {
  const Destination to = tile.to;
  const auto padded = [&](float* room, const float* from, int64_t count) HWY_ATTR {
    for (int64_t row = 0; from != nullptr && row < count; ++row) {
      for (int64_t i = 0; i < product.columns; i += kLanes<float>) {
        store(load_some(from + row * to.stride + i, product.columns - i), room + row * kWidth + i);
      }
    }
    return from != nullptr ? room : nullptr;
  };
  std::array<float, kWidth> bias;
  std::array<float, Destination::kNormRows * kWidth> norm;
  std::array<float, kTileRows * kWidth> addend;
  std::array<float, kTileRows * kWidth> copy;
  if (to.resumes) padded(copy.data(), to.out, rows);
  tile.to = {.out = copy.data(),
             .stride = kWidth,
             .bias = padded(bias.data(), to.bias, 1),
             .addend = padded(addend.data(), to.addend, rows),
             .activation = to.activation,
             .norm = padded(norm.data(), to.norm, Destination::kNormRows),
             .resumes = to.resumes};
  tile_for(rows, product.columns)(product, tile);
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(copy.data() + row * kWidth, product.columns, to.out + row * to.stride);
  }
  tile.to = to;
}

template <Vector<float> (*kFunction)(Vector<float>)>
HWY_NOINLINE void apply(float* values, int64_t rows, int64_t columns, int64_t stride) {
  for (int64_t row = 0; row < rows; ++row, values += stride) {
    int64_t i = 0;
    // One vector is one long chain of dependent steps, so several go together.
    for (; i + kWidth <= columns; i += kWidth) {
#pragma GCC unroll 4
      for (int64_t v = 0; v < kWidth; v += kLanes<float>) {
        store(kFunction(load(values + i + v)), values + i + v);
      }
    }
    for (; i < columns; i += kLanes<float>) {
      store_some(kFunction(load_some(values + i, columns - i)), values + i, columns - i);
    }
  }
}

void activate(Activation activation, float* values, int64_t rows, int64_t columns, int64_t stride) {
  switch (activation) {
    case Activation::None:
      return;
    case Activation::Relu:
      return apply<relu>(values, rows, columns, stride);
    case Activation::Relu6:
      return apply<relu6>(values, rows, columns, stride);
    case Activation::Gelu:
      return apply<gelu<float>>(values, rows, columns, stride);
    case Activation::GeluTanh:
      return apply<gelu_tanh<float>>(values, rows, columns, stride);
    case Activation::Silu:
      return apply<silu<float>>(values, rows, columns, stride);
  }
}

void multiply(const PanelProduct& product) {
  const int64_t rows = std::ssize(product.rows);
  const int64_t tiles = divide_up(rows, kTileRows);
  const int64_t requests = tiles * std::ssize(product.runs) *
                           std::max<int64_t>(product.run_length / kStepsPerRequest, 1);
  Tile tile{product.rows.data(), product.to, Requests(product.next, requests)};
  // The tiles are of about one height, since a low one waits for its own sums.
  const int64_t lowest = rows / tiles;
  for (int64_t index = 0, higher = rows % tiles; index < tiles; ++index) {
    const int64_t height = lowest + (index < higher ? 1 : 0);
    if (index == 0 && product.source.data != nullptr) {
      kCopyingTiles[height - 1](product, tile);
    } else if (product.columns % kLanes<float> == 0) {
      tile_for(height, product.columns)(product, tile);
    } else {
      multiply_ragged_tile(product, tile, height);
    }
    if (tile.to.activation > Activation::Relu) {
      activate(tile.to.activation, tile.to.out, height, product.columns, tile.to.stride);
    }
    tile.rows += height;
    tile.to = tile.to.at(height, 0);
  }
}

// For some vectors of one row, of which the last may be cut short if it is the only one.
template <int kVectors>
HWY_INLINE void sum_taps(const PanelProduct& product, const float* left, const Destination& to,
                         int64_t first, int64_t count) {
  const int64_t lanes = kVectors > 1 ? kLanes<float> : count;
  const auto read = [&](const float* from, int v)
                        HWY_ATTR { return load_some(from + first + v * kLanes<float>, lanes); };
  Vector<float> sums[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    sums[v] = to.bias != nullptr ? read(to.bias, v) : splat(0.0F);
    if (to.resumes) sums[v] = hn::Add(sums[v], read(to.out, v));
  }
  const float* weights = product.panel;
  for (const int64_t run : product.runs) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(read(left + run, v), read(weights, v), sums[v]);
    }
    weights += kWidth;
  }
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const int64_t column = first + v * kLanes<float>;
    if (to.norm != nullptr) sums[v] = normalized(sums[v], to.norm + column, to.stride, lanes);
    if (to.addend != nullptr) sums[v] = hn::Add(sums[v], read(to.addend, v));
    store_some(sums[v], to.out + column, lanes);
  }
}

void multiply_depthwise(const PanelProduct& product) {
  const int64_t columns = product.columns;
  Destination to = product.to;
  for (const int64_t row : product.rows) {
    if (columns == kWidth) sum_taps<kTileVectors>(product, product.left + row, to, 0, kWidth);
    for (int64_t i = 0; columns < kWidth && i < columns; i += kLanes<float>) {
      sum_taps<1>(product, product.left + row, to, i, columns - i);
    }
    activate(to.activation, to.out, 1, columns, to.stride);
    to = to.at(1, 0);
  }
}

void pack(float* panel, const float* from, int64_t row_stride, int64_t column_stride, int64_t depth,
          int64_t columns) {
  pack_panel(panel, kWidth, from, {from, row_stride, column_stride}, depth, columns);
}

void add_loops(Loops& loops) {
  loops.packed.panel_width = kWidth;
  loops.packed.pack = pack;
  loops.packed.multiply = multiply;
  loops.packed.multiply_depthwise = multiply_depthwise;
  loops.packed.activate = activate;
}

}  // namespace
}  // namespace opyard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opyard::cpu {
void add_packed_loops(InstructionSet set, Loops& loops) { OPYARD_BUILD_FOR(set, add_loops)(loops); }
}  // namespace opyard::cpu
#endif
