// Resizing images, and sampling them at the points of a grid.
#include <cmath>

#include "aten/checks.hpp"
#include "aten/definer.hpp"
#include "common/nn/window.hpp"

namespace opyard::aten {
namespace {

using rules::Batching;

// Rounds down. A symbol takes the factors that are exact as a fraction.
SymInt scaled_size(SymInt size, double factor) {
  constexpr double kTooLarge = 0x1p55;
  const double product = static_cast<double>(size.is_symbolic() ? 1 : size.value()) * factor;
  if (std::isnan(product) || std::abs(product) >= kTooLarge) {
    fail(OY_INVALID_ARGUMENT, "the size {} cannot be scaled by {}", size, Scalar(factor));
  }
  for (int64_t denominator = 1; size.is_symbolic() && denominator <= 256; denominator *= 2) {
    const double numerator = factor * static_cast<double>(denominator);
    if (numerator == std::floor(numerator)) {
      return size * static_cast<int64_t>(numerator) / denominator;
    }
  }
  return static_cast<int64_t>(static_cast<double>(size.value()) * factor);
}

using Factors = optional<std::vector<double>>;

// Calls the plain overload for a `.vec` one. `flags` is align_corners, or nothing.
template <class... Flags>
Tensor upsample(const Operator& plain, size_t rank, const Tensor& input,
                optional<SymIntList> output_size, const Factors& factors, Flags... flags) {
  rules::check_rank("input", input, rank, Batching::Required);
  if (output_size.has_value() == factors.has_value()) {
    fail(OY_INVALID_ARGUMENT,
         "give one of 'output_size' and 'scale_factors', and None for the other");
  }
  if (output_size) return plain(input, *output_size, flags...);
  const std::vector<double>& scales = *factors;
  if (scales.size() != rank) {
    fail(OY_INVALID_ARGUMENT, "'scale_factors' has {} values, but needs {}", scales.size(), rank);
  }
  SymDims sizes;
  for (size_t dim = 0; dim < rank; ++dim) {
    sizes.push_back(scaled_size(input.sym_sizes()[dim + 2], scales[dim]));
  }
  if (rank == 1) return plain(input, sizes, flags..., scales[0]);
  if (rank == 2) return plain(input, sizes, flags..., scales[0], scales[1]);
  return plain(input, sizes, flags..., scales[0], scales[1], scales[2]);
}

// The kernels of the `.vec` overloads, without and with align_corners.
template <Operator Ops::* kPlain, size_t kRank>
Tensor nearest(const Ops& ops, const Tensor& input, optional<SymIntList> output_size,
               const Factors& factors) {
  return upsample(ops.*kPlain, kRank, input, output_size, factors);
}

template <Operator Ops::* kPlain, size_t kRank>
Tensor interpolated(const Ops& ops, const Tensor& input, optional<SymIntList> output_size,
                    bool align_corners, const Factors& factors) {
  return upsample(ops.*kPlain, kRank, input, output_size, factors, align_corners);
}

Tensor grid_sampler(const Ops& ops, const Tensor& input, const Tensor& grid,
                    int64_t interpolation_mode, int64_t padding_mode, bool align_corners) {
  return ops.grid_sampler[input.dim() == 5 ? 3 : 2](input, grid, interpolation_mode, padding_mode,
                                                    align_corners);
}

// Where the centres of `count` pixels lie, between -1 and 1.
Tensor centres(const Ops& ops, int64_t count, bool align_corners, const Tensor& like) {
  const auto pixels = static_cast<double>(count);
  const double edge = count <= 1 ? 0 : align_corners ? 1 : (pixels - 1) / pixels;
  return ops.linspace(-edge, edge, count, like.dtype(), nullopt, like.device());
}

Tensor affine_grid(const Ops& ops, const Tensor& theta, SymIntList size, bool align_corners) {
  common::check_kind(theta.dtype(), common::kFloats);
  if (size.size() != 4 && size.size() != 5) {
    fail(OY_INVALID_ARGUMENT, "'size' is {}, but must be [N, C, H, W] or [N, C, D, H, W]", size);
  }
  common::check_sizes(size);
  const int64_t axes = std::ssize(size) - 2;
  check_shape("theta", theta, SymDims{size[0], axes, axes + 1}.span());
  SymDims sizes(size.subspan(1));
  sizes[0] = size[0];
  sizes.push_back(axes);
  Tensor grid = ops.empty(sizes, theta.dtype(), nullopt, theta.device());
  if (!has_data(grid)) return grid;

  SymDims each_image(sizes.size(), 1);
  each_image[0] = size[0];
  each_image[axes + 1] = axes;
  const Tensor map = ops.widened(theta);
  const auto column = [&](int64_t at) { return ops.reshape(ops.select(map, 2, at), each_image); };
  Tensor points = column(axes);
  // The first coordinate runs along the last dimension of the image.
  for (int64_t axis = 0; axis < axes; ++axis) {
    const int64_t count = grid.size(axes - axis);
    DimList along(axis + 2, 1);
    along[0] = count;
    points = ops.add(
        points, ops.mul(column(axis), ops.view(centres(ops, count, align_corners, map), along)));
  }
  return ops.copy(grid, points);
}

}  // namespace

void define_resampling(const Definer& define) {
  define.primitive("upsample_nearest1d(Tensor self, SymInt[1] output_size, float? scales=None)",
                   kOut);
  define.implicit(
      "upsample_nearest1d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors)",
      nearest<&Ops::nearest1d, 1>);
  define.primitive(
      "upsample_nearest2d(Tensor self, SymInt[2] output_size, float? scales_h=None, "
      "float? scales_w=None)",
      kOut);
  define.implicit(
      "upsample_nearest2d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors)",
      nearest<&Ops::nearest2d, 2>, kExplicitOut);
  define.primitive(
      "upsample_nearest3d(Tensor self, SymInt[3] output_size, float? scales_d=None, "
      "float? scales_h=None, float? scales_w=None)",
      kOut);
  define.implicit(
      "upsample_nearest3d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors)",
      nearest<&Ops::nearest3d, 3>);
  define.primitive(
      "_upsample_nearest_exact1d(Tensor self, SymInt[1] output_size, float? scales=None)", kOut);
  define.implicit(
      "_upsample_nearest_exact1d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors)",
      nearest<&Ops::nearest_exact1d, 1>);
  define.primitive(
      "_upsample_nearest_exact2d(Tensor self, SymInt[2] output_size, float? scales_h=None, "
      "float? scales_w=None)",
      kOut);
  define.implicit(
      "_upsample_nearest_exact2d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors)",
      nearest<&Ops::nearest_exact2d, 2>);
  define.primitive(
      "_upsample_nearest_exact3d(Tensor self, SymInt[3] output_size, float? scales_d=None, "
      "float? scales_h=None, float? scales_w=None)",
      kOut);
  define.implicit(
      "_upsample_nearest_exact3d.vec(Tensor input, SymInt[]? output_size, float[]? scale_factors)",
      nearest<&Ops::nearest_exact3d, 3>);

  define.primitive(
      "upsample_linear1d(Tensor self, SymInt[1] output_size, bool align_corners, "
      "float? scales=None)",
      kOut);
  define.implicit(
      "upsample_linear1d.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
      "float[]? scale_factors)",
      interpolated<&Ops::linear1d, 1>);
  define.primitive(
      "upsample_bilinear2d(Tensor self, SymInt[2] output_size, bool align_corners, "
      "float? scales_h=None, float? scales_w=None)",
      kOut);
  define.implicit(
      "upsample_bilinear2d.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
      "float[]? scale_factors)",
      interpolated<&Ops::bilinear2d, 2>, kExplicitOut);
  define.primitive(
      "upsample_trilinear3d(Tensor self, SymInt[3] output_size, bool align_corners, "
      "float? scales_d=None, float? scales_h=None, float? scales_w=None)",
      kOut);
  define.implicit(
      "upsample_trilinear3d.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
      "float[]? scale_factors)",
      interpolated<&Ops::trilinear3d, 3>);
  define.primitive(
      "upsample_bicubic2d(Tensor self, SymInt[2] output_size, bool align_corners, "
      "float? scales_h=None, float? scales_w=None)",
      kOut);
  define.implicit(
      "upsample_bicubic2d.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
      "float[]? scale_factors)",
      interpolated<&Ops::bicubic2d, 2>);
  define.primitive(
      "_upsample_bilinear2d_aa(Tensor self, SymInt[2] output_size, bool align_corners, "
      "float? scales_h=None, float? scales_w=None)",
      kOut);
  define.implicit(
      "_upsample_bilinear2d_aa.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
      "float[]? scale_factors)",
      interpolated<&Ops::bilinear2d_aa, 2>);
  define.primitive(
      "_upsample_bicubic2d_aa(Tensor self, SymInt[2] output_size, bool align_corners, "
      "float? scales_h=None, float? scales_w=None)",
      kOut);
  define.implicit(
      "_upsample_bicubic2d_aa.vec(Tensor input, SymInt[]? output_size, bool align_corners, "
      "float[]? scale_factors)",
      interpolated<&Ops::bicubic2d_aa, 2>);

  define.primitive(
      "grid_sampler_2d(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
      "bool align_corners)",
      kOut);
  define.primitive(
      "grid_sampler_3d(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
      "bool align_corners)",
      kOut);
  define.implicit(
      "grid_sampler(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
      "bool align_corners)",
      grid_sampler);
  define.composite("affine_grid_generator(Tensor theta, SymInt[] size, bool align_corners)",
                   affine_grid);
}

}  // namespace opyard::aten
