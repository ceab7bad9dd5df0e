// The transforms of Winograd's algorithm for 3 x 3 filters, on images whose channels are last.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/winograd.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/activations-inl.hpp"
#include "cpu/simd/panels-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opyard::cpu::HWY_NAMESPACE {
namespace {

template <size_t kCount>
using Line = std::array<Vector<float>, kCount>;

// x * factor + y
HWY_INLINE Vector<float> scaled_sum(Vector<float> x, float factor, Vector<float> y) {
  return hn::MulAdd(x, splat(factor), y);
}

// The algorithm along one axis: polynomials are evaluated at kPlaces and at infinity.
template <size_t kSide>
struct Transform;

template <>
struct Transform<2> {
  static constexpr std::array<double, 3> kPlaces = {0, 1, -1};

  static HWY_INLINE Line<4> to_points(const Line<4>& x) {
    return {hn::Sub(x[2], x[0]), hn::Add(x[2], x[1]), hn::Sub(x[2], x[1]), hn::Sub(x[3], x[1])};
  }

  static HWY_INLINE Line<2> to_pixels(const Line<4>& x) {
    return {hn::Add(x[0], hn::Add(x[1], x[2])), hn::Add(x[3], hn::Sub(x[1], x[2]))};
  }
};

template <>
struct Transform<4> {
  // These round far better than the usual 1 and 2, and their powers are still exact.
  static constexpr float kA = 0.625F;
  static constexpr float kB = 1.5F;
  static constexpr std::array<double, 5> kPlaces = {0, kA, -kA, kB, -kB};

  static HWY_INLINE Line<6> to_points(const Line<6>& x) {
    constexpr float kProduct = kA * kA * kB * kB;
    constexpr float kSum = kA * kA + kB * kB;
    const Vector<float> even_a = scaled_sum(x[2], -kB * kB, x[4]);
    const Vector<float> odd_a = scaled_sum(x[1], -kB * kB, x[3]);
    const Vector<float> even_b = scaled_sum(x[2], -kA * kA, x[4]);
    const Vector<float> odd_b = scaled_sum(x[1], -kA * kA, x[3]);
    return {scaled_sum(x[0], kProduct, scaled_sum(x[2], -kSum, x[4])),
            scaled_sum(odd_a, kA, even_a),
            scaled_sum(odd_a, -kA, even_a),
            scaled_sum(odd_b, kB, even_b),
            scaled_sum(odd_b, -kB, even_b),
            scaled_sum(x[1], kProduct, scaled_sum(x[3], -kSum, x[5]))};
  }

  static HWY_INLINE Line<4> to_pixels(const Line<6>& x) {
    const Vector<float> even_a = hn::Add(x[1], x[2]);
    const Vector<float> odd_a = hn::Sub(x[1], x[2]);
    const Vector<float> even_b = hn::Add(x[3], x[4]);
    const Vector<float> odd_b = hn::Sub(x[3], x[4]);
    return {hn::Add(x[0], hn::Add(even_a, even_b)),
            scaled_sum(odd_a, kA, hn::Mul(odd_b, splat(kB))),
            scaled_sum(even_a, kA * kA, hn::Mul(even_b, splat(kB * kB))),
            scaled_sum(odd_a, kA * kA * kA, scaled_sum(odd_b, kB * kB * kB, x[5]))};
  }
};

// What a filter's tap adds to a point, along one axis.
template <size_t kSide>
constexpr double filter_share(size_t point, size_t tap) {
  constexpr auto kPlaces = Transform<kSide>::kPlaces;
  if (point == kPlaces.size()) return tap == 2 ? 1 : 0;
  double share = 1;
  for (size_t i = 0; i < tap; ++i) share *= kPlaces[point];
  for (size_t i = 0; i < kPlaces.size(); ++i) share /= i == point ? 1 : kPlaces[point] - kPlaces[i];
  return share;
}

template <size_t kSide, size_t kSpan = kSide + 2>
constexpr std::array kFilterMatrix = [] {
  std::array<float, kSpan * kSpan * 9> matrix{};
  for (size_t i = 0; i < matrix.size(); ++i) {
    matrix[i] = static_cast<float>(filter_share<kSide>(i / 9 / kSpan, i % 9 / 3) *
                                   filter_share<kSide>(i / 9 % kSpan, i % 3));
  }
  return matrix;
}();

template <size_t kSide, size_t kSpan = kSide + 2>
void to_points(float* points, int64_t stride, const float* const* pixels, int64_t channels) {
  for (int64_t channel = 0; channel < channels; channel += kLanes<float>) {
    std::array<Line<kSpan>, kSpan> rows;
    Line<kSpan> line;
#pragma GCC unroll 6
    for (size_t y = 0; y < kSpan; ++y) {
#pragma GCC unroll 6
      for (size_t x = 0; x < kSpan; ++x) line[x] = load(pixels[y * kSpan + x] + channel);
      rows[y] = Transform<kSide>::to_points(line);
    }
#pragma GCC unroll 6
    for (size_t x = 0; x < kSpan; ++x) {
#pragma GCC unroll 6
      for (size_t y = 0; y < kSpan; ++y) line[y] = rows[y][x];
      line = Transform<kSide>::to_points(line);
#pragma GCC unroll 6
      for (size_t y = 0; y < kSpan; ++y)
        store(line[y], points + (y * kSpan + x) * stride + channel);
    }
  }
}

// The batch norm of some channels, or else their bias.
struct Normalization {
  Vector<float> centre;
  Vector<float> scale;
  Vector<float> shift;
};

HWY_INLINE Normalization normalization_at(const Destination& to, int64_t channel) {
  if (to.norm == nullptr) return {splat(0.0F), splat(1.0F), load(to.bias + channel)};
  const float* norm = to.norm + channel;
  return {load(norm), load(norm + to.stride), load(norm + 2 * to.stride)};
}

template <size_t kSide, size_t kSpan = kSide + 2>
bool to_pixels(const Destination& given, int64_t line_stride, int64_t height, int64_t width,
               const float* points, int64_t channels) {
  const Destination to = given;       // a copy, which the writes below cannot be taken to change
  Vector<float> zeros = splat(0.0F);  // unless a result is not finite
  for (int64_t channel = 0; channel < channels; channel += kLanes<float>) {
    std::array<Line<kSide>, kSpan> columns;
    Line<kSpan> line;
#pragma GCC unroll 6
    for (size_t x = 0; x < kSpan; ++x) {
#pragma GCC unroll 6
      for (size_t y = 0; y < kSpan; ++y) {
        line[y] = load(points + (y * kSpan + x) * kPanel<float> + channel);
      }
      columns[x] = Transform<kSide>::to_pixels(line);
    }
    const auto [centre, scale, shift] = normalization_at(to, channel);
    for (int64_t y = 0; y < height; ++y) {
#pragma GCC unroll 6
      for (size_t x = 0; x < kSpan; ++x) line[x] = columns[x][y];
      const Line<kSide> pixels = Transform<kSide>::to_pixels(line);
      Vector<float> total = splat(0.0F);
#pragma GCC unroll 4
      for (int64_t x = 0; x < int64_t{kSide}; ++x) {
        if (x == width) break;
        const int64_t place = y * line_stride + x * to.stride + channel;
        total = hn::Add(total, pixels[x]);
        Vector<float> value = hn::MulAdd(hn::Sub(pixels[x], centre), scale, shift);
        if (to.addend != nullptr) value = hn::Add(value, load(to.addend + place));
        store(to.activation == Activation::Relu ? relu(value) : value, to.out + place);
      }
      zeros = scaled_sum(total, 0, zeros);
    }
  }
  return hn::AllTrue(hn::ScalableTag<float>(), hn::Eq(zeros, splat(0.0F)));
}

void add_loops(Loops& loops) {
  loops.packed.winograd = {{{2, kFilterMatrix<2>, to_points<2>, to_pixels<2>},
                            {4, kFilterMatrix<4>, to_points<4>, to_pixels<4>}}};
}

}  // namespace
}  // namespace opyard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opyard::cpu {
void add_winograd_loops(InstructionSet set, Loops& loops) {
  OPYARD_BUILD_FOR(set, add_loops)(loops);
}
}  // namespace opyard::cpu
#endif
