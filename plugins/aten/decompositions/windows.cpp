// Convolution and pooling, over a view that gives each window dimensions of its own.
#include <algorithm>
#include <cmath>
#include <limits>

#include "aten/decompositions/needs.hpp"
#include "aten/decompositions/results.hpp"
#include "aten/decompositions/term.hpp"
#include "common/convert.hpp"
#include "common/nn/convolution.hpp"
#include "common/nn/pooling.hpp"

namespace opyard::aten::decomposed {
namespace {

using Axis = rules::Axis<int64_t>;
using Axes = std::vector<Axis>;  // one for each of an image's last dimensions

// A convolution lays out this many elements of windows at a time, or else one row of them.
constexpr int64_t kSlabElements = int64_t{1} << 22U;

Axes last_axes(const rules::SymAxes& all, size_t rank) {
  const rules::Axes axes = rules::plain_axes(all);
  return {axes.end() - rank, axes.end()};
}

int64_t reach_of(const Axis& axis) { return (axis.kernel - 1) * axis.dilation; }

// Where the elements along one axis go in a larger image.
struct Placement {
  int64_t total;
  int64_t front;
};

Tensor surrounded(const Ops& ops, const Tensor& image, const std::vector<Placement>& placements,
                  const Scalar& value) {
  const size_t outer = image.sizes().size() - placements.size();
  DimList sizes(image.sizes().first(outer));
  for (const Placement& each : placements) sizes.push_back(each.total);
  if (common::same(image.sizes(), sizes)) return image;
  Tensor larger = ops.fill(image.new_empty(sizes, image.dtype()), value);
  const IntList strides = larger.strides();
  int64_t offset = larger.storage_offset();
  for (size_t i = 0; i < placements.size(); ++i) {
    offset += placements[i].front * strides[outer + i];
  }
  if (image.numel() > 0) ops.copy(larger.as_strided(image.sizes(), strides, offset), image);
  return larger;
}

// [outer..., windows..., taps...], with `value` for the taps that lie outside the image.
Tensor windows_of(const Ops& ops, const Tensor& image, const Axes& axes, const Scalar& value) {
  std::vector<Placement> placements;
  for (const Axis& axis : axes) {
    const int64_t end = (axis.output - 1) * axis.stride + reach_of(axis) + 1;
    placements.push_back({std::max(axis.padding + axis.input, end), axis.padding});
  }
  const Tensor padded = surrounded(ops, image, placements, value);
  DimList sizes(padded.sizes());
  DimList strides(padded.strides());
  for (size_t dim = sizes.size() - axes.size(); const Axis& axis : axes) {
    sizes.push_back(axis.kernel);
    strides.push_back(axis.kernel > 1 ? strides[dim] * axis.dilation : 0);
    sizes[dim] = axis.output;
    strides[dim++] *= axis.output > 1 ? axis.stride : 0;
  }
  return padded.as_strided(sizes, strides, padded.storage_offset());
}

DimList taps_of(const Axes& axes) {
  DimList dims;
  for (int64_t back = 1; back <= std::ssize(axes); ++back) dims.push_back(-back);
  return dims;
}

// Each tap adds its product with the whole input to the places that it reaches. Along an axis of a
// transposed convolution, `input` is the size of the result and `output` that of the image.
void convolve_transposed(const Ops& ops, const Tensor& image, const Tensor& weight,
                         const OptionalTensor& bias, const Axes& axes, int64_t groups,
                         const Tensor& result) {
  DimList sizes{result.size(1), result.size(0)};
  DimList reached = sizes;
  for (const Axis& axis : axes) {
    const int64_t end = (axis.output - 1) * axis.stride + reach_of(axis) + 1;
    sizes.push_back(std::max(axis.padding + axis.input, end));
    reached.push_back(axis.output);
  }
  Tensor totals = ops.fill(image.new_empty(sizes, image.dtype()), 0);
  const int64_t depth = image.size(1) / groups;
  const int64_t taps = common::element_count(weight.sizes().last(axes.size()));
  const int64_t places = common::element_count(reached.span().subspan(1));
  const Tensor columns = ops.reshape(ops.transpose(image, 0, 1), DimList{groups, depth, places});
  const Tensor filters =
      ops.transpose(ops.reshape(weight, DimList{groups, depth, weight.size(1), taps}), 1, 2);
  for (int64_t tap = 0; tap < taps; ++tap) {
    DimList strides(totals.strides());
    int64_t offset = totals.storage_offset();
    int64_t rest = tap;
    for (size_t i = axes.size(); i-- > 0; rest /= axes[i].kernel) {
      offset += rest % axes[i].kernel * axes[i].dilation * strides[2 + i];
      strides[2 + i] *= axes[i].output > 1 ? axes[i].stride : 1;
    }
    const Tensor part = totals.as_strided(reached, strides, offset);
    const Tensor products = ops.bmm(ops.select(filters, 3, tap), columns);
    ops.copy(part, ops.add(part, ops.view(products, reached)));
  }
  for (int64_t dim = 2; const Axis& axis : axes) {
    totals = ops.narrow(totals, dim++, axis.padding, axis.input);
  }
  DimList line(sizes.size(), 1);
  line[0] = sizes[0];
  ops.copy(ops.transpose(result, 0, 1), bias ? ops.add(totals, ops.view(*bias, line)) : totals);
}

// `kWidens` is for the sums over the taps of a transposed convolution.
template <bool kWidens>
Tensor convolution_by_products(const Ops& ops, const Tensor& input, const Tensor& weight,
                               const OptionalTensor& bias, IntList stride, IntList padding,
                               IntList dilation, bool transposed, IntList output_padding,
                               int64_t groups) {
  const rules::Convolution plan = rules::convolution(input, weight, bias, stride, padding, dilation,
                                                     transposed, output_padding, groups);
  Tensor result = Wanted(plan.result).empty_beside(input);
  if (result.numel() == 0) return result;
  const int64_t rank = input.dim() - 2;
  const Axes axes = last_axes(plan.axes, rank);
  if (transposed) {
    const auto ready = [&](const Tensor& tensor) { return kWidens ? ops.widened(tensor) : tensor; };
    convolve_transposed(ops, ready(input), ready(weight), bias ? ready(*bias) : bias, axes, groups,
                        result);
    return result;
  }
  const Tensor windows = windows_of(ops, input, axes, 0);
  const int64_t per_group = result.size(1) / groups;
  const Tensor filters = ops.reshape(weight, DimList{groups, per_group, -1});
  DimList order{1};  // the channels and taps, and then the images and windows
  for (int64_t dim = 0; dim < rank; ++dim) order.push_back(2 + rank + dim);
  order.push_back(0);
  for (int64_t dim = 0; dim < rank; ++dim) order.push_back(2 + dim);

  const int64_t per_image = windows.numel() / windows.size(0);
  const int64_t images = std::max<int64_t>(kSlabElements / per_image, 1);
  const int64_t rows = std::max<int64_t>(kSlabElements / (per_image / windows.size(2)), 1);
  for (int64_t image = 0; image < result.size(0); image += images) {
    for (int64_t row = 0; row < result.size(2); row += rows) {
      const auto slab = [&](const Tensor& all) {
        return ops.slice(ops.slice(all, 0, image, image + images), 2, row, row + rows);
      };
      const Tensor columns =
          ops.reshape(ops.permute(slab(windows), order), DimList{groups, filters.size(2), -1});
      const Tensor sums =
          bias ? ops.baddbmm(ops.view(*bias, DimList{groups, per_group, 1}), filters, columns)
               : ops.bmm(filters, columns);
      const Tensor part = ops.transpose(slab(result), 0, 1);
      ops.copy(part, ops.view(sums, part.sizes()));
    }
  }
  return result;
}

Scalar lowest_of(DType dtype) {
  return common::with_element_type(dtype, []<class T>(T) -> Scalar {
    if constexpr (std::is_integral_v<T>) return std::numeric_limits<T>::lowest();
    return -HUGE_VAL;
  });
}

template <size_t kRank>
Tensor max_pool_by_amax(const Ops& ops, const Tensor& self, IntList kernel_size, IntList stride,
                        IntList padding, IntList dilation, bool ceil_mode) {
  const rules::Pooling plan =
      rules::max_pool<kRank>(self, kernel_size, stride, padding, dilation, ceil_mode);
  const Axes axes = last_axes(plan.axes, kRank);
  const Tensor windows = windows_of(ops, self, axes, lowest_of(self.dtype()));
  return as_result(ops, ops.amax(windows, taps_of(axes)), plan.result);
}

// As aten's composite, which a device with that kernel should keep.
template <size_t kRank>
Tensor max_pool_without_indices(const Ops& ops, const Tensor& self, IntList kernel_size,
                                IntList stride, IntList padding, IntList dilation, bool ceil_mode) {
  const Operator& pool = ops.max_pool_with_indices[kRank];
  return std::get<0>(pool.call<Pair>(self, kernel_size, stride, padding, dilation, ceil_mode));
}

// With dilation, a window's taps can all lie in the padding.
bool has_empty_window(const Axis& axis) {
  for (int64_t window = 0; window < axis.output; ++window) {
    int64_t place = window * axis.stride - axis.padding;
    if (place < 0) place = (place % axis.dilation + axis.dilation) % axis.dilation;
    if (place >= axis.input) return true;
  }
  return false;
}

// As in PyTorch, the index is that of the first maximum, or else of the last NaN.
template <size_t kRank>
OrDecline<Pair> max_pool_and_places(const Ops& ops, const Tensor& self, IntList kernel_size,
                                    IntList stride, IntList padding, IntList dilation,
                                    bool ceil_mode) {
  const rules::Pooling plan =
      rules::max_pool<kRank>(self, kernel_size, stride, padding, dilation, ceil_mode);
  const Axes axes = last_axes(plan.axes, kRank);
  if (std::ranges::any_of(axes, has_empty_window)) return decline;
  const DimList taps = taps_of(axes);
  const IntList plane = self.sizes().last(kRank);
  const int64_t count = common::element_count(plane);
  const Tensor all = ops.view(ops.arange(0, count, 1, DType::Int64, nullopt, self.device()), plane);
  const Term places(ops, windows_of(ops, all, axes, count));
  const Term x(ops, windows_of(ops, self, axes, lowest_of(self.dtype())));
  const Term largest = x.apply(&Ops::amax, taps, true);
  const Term first =
      where(equal(x, largest), places, static_cast<double>(count)).apply(&Ops::amin, taps, true);
  const Term last_nan = where(equal(x, x), -1, places).apply(&Ops::amax, taps, true);
  const Term index = where(equal(largest, largest), first, last_nan);
  return Pair{as_result(ops, ops.reshape(largest.tensor(), plan.result.sizes), plan.result),
              as_result(ops, ops.reshape(index.tensor(), plan.result.sizes), plan.indices())};
}

template <size_t kRank>
Tensor avg_pool_by_sums(const Ops& ops, const Tensor& self, IntList kernel_size, IntList stride,
                        IntList padding, bool ceil_mode, bool count_include_pad,
                        optional<int64_t> divisor_override) {
  const rules::Pooling plan = rules::avg_pool<kRank>(self, kernel_size, stride, padding, ceil_mode,
                                                     count_include_pad, divisor_override);
  Axes axes = last_axes(plan.axes, kRank);
  const auto sums_of = [&](const Tensor& image) {
    return Term(ops, ops.sum(windows_of(ops, image, axes, 0), taps_of(axes)));
  };
  const Term sums = sums_of(ops.widened(self));
  if (plan.divisor) {
    return as_result(ops, (sums / static_cast<double>(*plan.divisor)).tensor(), plan.result);
  }
  // The divisors are the sums of an image of ones.
  DimList counted;
  for (Axis& axis : axes) {
    if (plan.counts_padding) axis.input += 2 * std::exchange(axis.padding, 0);
    counted.push_back(axis.input);
  }
  const Term counts = sums_of(ops.fill(self.new_empty(counted, sums.dtype()), 1));
  return as_result(ops, (sums / counts).tensor(), plan.result);
}

// The mean of a box is that of the means along one of its sides.
template <size_t kRank>
Tensor adaptive_pool_by_means(const Ops& ops, const Tensor& self, SymIntList output_size) {
  const Wanted wanted = rules::adaptive_pool<kRank, rules::Pool::Average>(self, output_size).result;
  if (common::has_no_elements(wanted.sizes.span())) return wanted.empty_beside(self);
  Tensor x = ops.widened(self);
  for (int64_t dim = self.dim() - int64_t{kRank}; dim < self.dim(); ++dim) {
    const int64_t input = self.size(dim);
    const int64_t output = wanted.sizes[dim];
    if (input % output == 0) {
      DimList split(x.sizes());
      split[dim] = input / output;
      split.insert(dim, output);
      x = ops.mean(ops.view(x, split), DimList{dim + 1});
      continue;
    }
    Tensors means;
    for (int64_t i = 0; i < output; ++i) {
      const int64_t end = ((i + 1) * input + output - 1) / output;
      means.push_back(ops.mean(ops.slice(x, dim, i * input / output, end), DimList{dim}, true));
    }
    x = ops.cat(means, dim);
  }
  return as_result(ops, x, wanted);
}

template <size_t kRank>
void decompose_pooling(const Definer& define) {
  const std::string pool = "_pool" + std::to_string(kRank) + "d";
  const std::string with_indices = "max" + pool + "_with_indices";
  const auto padding = [](Needs::Names names) {
    return Needs(kNumbers).own({kCopy, kFill}).own(names);
  };
  define.decomposition("max" + pool, max_pool_by_amax<kRank>, padding({"amax"}));
  define.decomposition("max" + pool, max_pool_without_indices<kRank>,
                       Needs(kNumbers).own({with_indices.c_str()}));
  define.decomposition(
      with_indices, max_pool_and_places<kRank>,
      padding({"amax", kEq}).in(DType::Int64, {kArange, kWhere, "amax", "amin", kCopy, kFill}));
  define.decomposition("avg" + pool, avg_pool_by_sums<kRank>,
                       Needs(kFloats).wide({kSum, kDiv, kCopy, kFill}));
  define.decomposition("_adaptive_avg" + pool, adaptive_pool_by_means<kRank>,
                       Needs(kFloats).wide({"mean.dim", kCopy}));
}

}  // namespace

void decompose_windows(const Definer& define) {
  const auto by = [](unsigned kinds) { return Needs(kinds).own({"bmm", "baddbmm", kCopy, kFill}); };
  define.decomposition("convolution", convolution_by_products<false>, by(kNumbers).own({kAdd}));
  define.decomposition("convolution", convolution_by_products<true>,
                       by(kFloats).wide({"bmm", kAdd, kCopy, kFill}));
  decompose_pooling<2>(define);
  decompose_pooling<3>(define);
}

}  // namespace opyard::aten::decomposed
