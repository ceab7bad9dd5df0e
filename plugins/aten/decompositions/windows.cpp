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
  int64_t step = 1;
};

Tensor surrounded(const Ops& ops, const Tensor& image, const std::vector<Placement>& placements,
                  const Scalar& value) {
  const size_t outer = image.sizes().size() - placements.size();
  DimList sizes(image.sizes().first(outer));
  for (const Placement& each : placements) sizes.push_back(each.total);
  if (common::same(image.sizes(), sizes)) return image;
  Tensor larger = ops.fill(image.new_empty(sizes, image.dtype()), value);
  DimList strides(larger.strides());
  int64_t offset = larger.storage_offset();
  for (size_t i = 0; i < placements.size(); ++i) {
    offset += placements[i].front * strides[outer + i];
    strides[outer + i] *= placements[i].step;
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

// A transposed convolution is a plain one over the input with zeros between its elements.
Tensor transposed_windows(const Ops& ops, const Tensor& input, Axes axes) {
  std::vector<Placement> placements;
  for (const Axis& axis : axes) {
    const int64_t length = std::max((axis.output - 1) * axis.stride + 1, axis.padding + axis.input);
    placements.push_back({reach_of(axis) + length, reach_of(axis), axis.stride});
  }
  Tensor spread = surrounded(ops, input, placements, 0);
  for (int64_t dim = 2; Axis & axis : axes) {
    const int64_t length = axis.input + reach_of(axis);
    spread = ops.narrow(spread, dim++, axis.padding, length);
    axis = {length, axis.input, axis.kernel, 1, 0, axis.dilation};
  }
  return windows_of(ops, spread, axes, 0);
}

// Its weight has the taps reversed, and the channels of each group exchanged.
Tensor transposed_weight(const Ops& ops, Tensor weight, int64_t groups) {
  for (int64_t dim = 2; dim < weight.dim(); ++dim) {
    const Tensor reversed = opyard::empty_like(weight);
    for (int64_t tap = 0; tap < weight.size(dim); ++tap) {
      ops.copy(ops.select(reversed, dim, tap), ops.select(weight, dim, -1 - tap));
    }
    weight = reversed;
  }
  const DimList grouped{groups, weight.size(0) / groups, weight.size(1), -1};
  return ops.transpose(ops.view(weight, grouped), 1, 2);
}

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
  const Tensor windows =
      transposed ? transposed_windows(ops, input, axes) : windows_of(ops, input, axes, 0);
  const int64_t per_group = result.size(1) / groups;
  const Tensor filters = ops.reshape(transposed ? transposed_weight(ops, weight, groups) : weight,
                                     DimList{groups, per_group, -1});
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

// As in PyTorch, the index is that of the first maximum, or else of the last NaN.
template <size_t kRank>
Pair max_pool_and_places(const Ops& ops, const Tensor& self, IntList kernel_size, IntList stride,
                         IntList padding, IntList dilation, bool ceil_mode) {
  const rules::Pooling plan =
      rules::max_pool<kRank>(self, kernel_size, stride, padding, dilation, ceil_mode);
  const Axes axes = last_axes(plan.axes, kRank);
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
  return {as_result(ops, ops.reshape(largest.tensor(), plan.result.sizes), plan.result),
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
  define.decomposition("convolution", convolution_by_products,
                       Needs(kNumbers).own({"bmm", "baddbmm", kCopy, kFill}));
  decompose_pooling<2>(define);
  decompose_pooling<3>(define);
}

}  // namespace opyard::aten::decomposed
