// Reading images between their pixels: on a regular grid of another size, or at given points.
#pragma once

#include <optional>

#include "common/nn/window.hpp"

namespace opyard::common::rules {

// The smooth ones widen as an image shrinks, which avoids aliasing.
enum class Filter { Nearest, NearestExact, Linear, Cubic, SmoothLinear, SmoothCubic };

using Scale = std::optional<double>;

struct Resizing {
  const Tensor* self;
  Filter filter;
  bool aligns_corners;
  size_t rank;
  SymAxes axes;
  std::array<double, kMostAxes> scales;  // output over input; 0 to go by the sizes
  Output<SymInt> result;

  const Output<SymInt>& output() const { return result; }
};

Resizing resize(const Tensor& self, Filter filter, SymIntList output_size, bool align_corners,
                std::initializer_list<Scale> scales);

// The rules for the schemas with one Scale for each dimension.
template <Filter kFilter, class... Scales>
struct Upsample {
  static Resizing nearest(const Tensor& self, SymIntList output_size, Scales... scales) {
    return resize(self, kFilter, output_size, false, {scales...});
  }
  static Resizing filtered(const Tensor& self, SymIntList output_size, bool align_corners,
                           Scales... scales) {
    return resize(self, kFilter, output_size, align_corners, {scales...});
  }
};

// What lies outside of an image, numbered as in the schema.
enum class Outside { Zeros, Border, Reflection };

struct GridSampling {
  const Tensor* input;
  const Tensor* grid;
  Filter filter;  // Nearest, Linear or Cubic
  Outside outside;
  bool aligns_corners;

  Output<SymInt> output() const;
};

// For a `kRank` of 2 or 3.
template <size_t kRank>
GridSampling grid_sampler(const Tensor& input, const Tensor& grid, int64_t interpolation_mode,
                          int64_t padding_mode, bool align_corners);

template <class Registrar>
void plan_resampling(const Registrar& kernels) {
  using enum Filter;
  kernels.planned("upsample_nearest1d", Upsample<Nearest, Scale>::nearest);
  kernels.planned("upsample_nearest2d", Upsample<Nearest, Scale, Scale>::nearest);
  kernels.planned("upsample_nearest3d", Upsample<Nearest, Scale, Scale, Scale>::nearest);
  kernels.planned("_upsample_nearest_exact1d", Upsample<NearestExact, Scale>::nearest);
  kernels.planned("_upsample_nearest_exact2d", Upsample<NearestExact, Scale, Scale>::nearest);
  kernels.planned("_upsample_nearest_exact3d",
                  Upsample<NearestExact, Scale, Scale, Scale>::nearest);
  kernels.planned("upsample_linear1d", Upsample<Linear, Scale>::filtered);
  kernels.planned("upsample_bilinear2d", Upsample<Linear, Scale, Scale>::filtered);
  kernels.planned("upsample_trilinear3d", Upsample<Linear, Scale, Scale, Scale>::filtered);
  kernels.planned("upsample_bicubic2d", Upsample<Cubic, Scale, Scale>::filtered);
  kernels.planned("_upsample_bilinear2d_aa", Upsample<SmoothLinear, Scale, Scale>::filtered);
  kernels.planned("_upsample_bicubic2d_aa", Upsample<SmoothCubic, Scale, Scale>::filtered);
  kernels.planned("grid_sampler_2d", grid_sampler<2>);
  kernels.planned("grid_sampler_3d", grid_sampler<3>);
}

}  // namespace opyard::common::rules
