#include "common/nn/resampling.hpp"

#include "common/dtypes.hpp"

namespace opyard::common::rules {

Resizing resize(const Tensor& self, Filter filter, SymIntList output_size, bool align_corners,
                std::initializer_list<Scale> scales) {
  const size_t rank = scales.size();
  check_image("self", self, rank, Batching::Required);
  check_output_size(output_size, rank, 1);
  if (filter == Filter::Nearest || filter == Filter::NearestExact || rank == 2) {
    check_floating_or(self.dtype(), DType::UInt8);
  } else {
    check_kind(self.dtype(), kFloats);
  }
  Resizing plan{&self, filter, align_corners, rank};
  for (size_t dim = 0; dim < rank; ++dim) {
    plan.axes[kMostAxes - rank + dim] = {self.sym_sizes()[dim + 2], output_size[dim]};
    const double scale = scales.begin()[dim].value_or(0);
    if (scale > 0) plan.scales[kMostAxes - rank + dim] = scale;
  }
  plan.result =
      image_output(self.dtype(), self.sym_sizes().first(2), output_size, is_channels_last(self));
  return plan;
}

Output<SymInt> GridSampling::output() const {
  const SymIntList points = grid->sym_sizes();
  return image_output(input->dtype(), input->sym_sizes().first(2),
                      points.subspan(1, points.size() - 2), false);
}

template <size_t kRank>
GridSampling grid_sampler(const Tensor& input, const Tensor& grid, int64_t interpolation_mode,
                          int64_t padding_mode, bool align_corners) {
  check_rank("input", input, kRank, Batching::Required);
  check_kind(input.dtype(), kFloats);
  if (has_no_elements(input.sym_sizes().last(kRank))) {
    fail(OY_INVALID_ARGUMENT, "'input' has shape {}, which leaves nothing to sample",
         input.sym_sizes());
  }
  if (grid.dim() != input.dim() || grid.sym_size(0) != input.sym_size(0) ||
      grid.sym_size(-1) != int64_t{kRank}) {
    fail(OY_INVALID_ARGUMENT, "'grid' has shape {}, but an input of shape {} needs [{}, {}]",
         grid.sym_sizes(), input.sym_sizes(), input.sym_size(0),
         kRank == 2 ? "H, W, 2" : "D, H, W, 3");
  }
  check_like("grid", grid, {input.dtype(), Dims<SymInt>(grid.sym_sizes()), {}});
  if (interpolation_mode < 0 || interpolation_mode > (kRank == 2 ? 2 : 1)) {
    fail(OY_INVALID_ARGUMENT,
         "'interpolation_mode' is {}, but must be 0 (bilinear), 1 (nearest) or, in 2 dimensions, "
         "2 (bicubic)",
         interpolation_mode);
  }
  if (padding_mode < 0 || padding_mode > 2) {
    fail(OY_INVALID_ARGUMENT,
         "'padding_mode' is {}, but must be 0 (zeros), 1 (border) or 2 (reflection)", padding_mode);
  }
  constexpr std::array kFilters = {Filter::Linear, Filter::Nearest, Filter::Cubic};
  return {&input, &grid, kFilters[interpolation_mode], static_cast<Outside>(padding_mode),
          align_corners};
}

template GridSampling grid_sampler<2>(const Tensor&, const Tensor&, int64_t, int64_t, bool);
template GridSampling grid_sampler<3>(const Tensor&, const Tensor&, int64_t, int64_t, bool);

}  // namespace opyard::common::rules
