// Maximum and average pooling. Backends implement it for 2 and 3 dimensions.
#include <algorithm>
#include <array>

#include "aten/checks.hpp"
#include "aten/definer.hpp"
#include "common/indexing/indexing.hpp"
#include "common/nn/window.hpp"

namespace opyard::aten {
namespace {

using rules::Batching;

// A line is pooled as an image of one row.
Tensor as_row(const Ops& ops, const Tensor& self) {
  rules::check_rank("self", self, 1, Batching::Optional);
  return ops.unsqueeze(self, -2);
}

std::array<int64_t, 2> along_row(const char* name, IntList values, int64_t least) {
  return {least, rules::value_for(name, values, 0, 1, least)};
}

// Calls a 2-dimensional pooling with the arguments of a 1-dimensional one.
template <class R = Tensor, class... Rest>
R pool_row(const Ops& ops, const Operator& pool, const Tensor& self, IntList kernel_size,
           IntList stride, IntList padding, const Rest&... rest) {
  const auto kernel = along_row("kernel_size", kernel_size, 1);
  return pool.call<R>(as_row(ops, self), kernel,
                      stride.empty() ? kernel : along_row("stride", stride, 1),
                      along_row("padding", padding, 0), rest...);
}

Pair as_lines(const Ops& ops, const Pair& rows) {
  return {ops.squeeze(std::get<0>(rows), -2), ops.squeeze(std::get<1>(rows), -2)};
}

Tensor max_pool1d(const Ops& ops, const Tensor& self, IntList kernel_size, IntList stride,
                  IntList padding, IntList dilation, bool ceil_mode) {
  const Tensor rows = pool_row(ops, ops.max_pool2d, self, kernel_size, stride, padding,
                               along_row("dilation", dilation, 1), ceil_mode);
  return ops.contiguous(ops.squeeze(rows, -2));
}

Pair max_pool1d_with_indices(const Ops& ops, const Tensor& self, IntList kernel_size,
                             IntList stride, IntList padding, IntList dilation, bool ceil_mode) {
  return as_lines(ops, pool_row<Pair>(ops, ops.max_pool_with_indices[2], self, kernel_size, stride,
                                      padding, along_row("dilation", dilation, 1), ceil_mode));
}

template <size_t kRank>
Tensor max_pool(const Ops& ops, const Tensor& self, IntList kernel_size, IntList stride,
                IntList padding, IntList dilation, bool ceil_mode) {
  const Operator& pool = ops.max_pool_with_indices[kRank];
  return std::get<0>(pool.call<Pair>(self, kernel_size, stride, padding, dilation, ceil_mode));
}

Tensor max_unpool2d(const Ops& ops, const Tensor& self, const Tensor& indices,
                    SymIntList output_size) {
  check_rank("self", self, 3, 4);
  rules::check_dtype("indices", indices, DType::Int64);
  check_shape("indices", indices, self.sym_sizes());
  if (output_size.size() != 2 || common::has_no_elements(self.sym_sizes().subspan(1))) {
    fail(OY_INVALID_ARGUMENT,
         "cannot unpool shape {} to {}: only the batch may be empty, and 'output_size' must be a "
         "height and a width",
         self.sym_sizes(), output_size);
  }
  common::check_sizes(output_size);
  const SymIntList planes = self.sym_sizes().first(self.dim() - 2);
  const auto as_rows = [&](const Tensor& images) {
    return ops.reshape(images, Sizes{common::element_count(planes),
                                     common::element_count(images.sym_sizes().last(2))});
  };
  SymDims sizes(planes);
  sizes.append(output_size);
  const Tensor zeros = ops.zeros(sizes, self.dtype(), nullopt, self.device());
  const Tensor rows = ops.scatter(as_rows(zeros), 1, as_rows(indices), as_rows(self));
  return ops.contiguous(ops.unsafe_view(rows, sizes), nearest_format(self));
}

Tensor avg_pool1d(const Ops& ops, const Tensor& self, IntList kernel_size, IntList stride,
                  IntList padding, bool ceil_mode, bool count_include_pad) {
  return ops.squeeze(pool_row(ops, ops.avg_pool2d, self, kernel_size, stride, padding, ceil_mode,
                              count_include_pad),
                     -2);
}

// One window for the whole image is a mean.
template <size_t kRank>
Tensor adaptive_avg_pool(const Ops& ops, const Tensor& self, SymIntList output_size) {
  rules::check_output_size(output_size, kRank, 0);
  if (!std::ranges::all_of(output_size, [](SymInt size) { return known_equal(size, 1); })) {
    return ops.adaptive_avg_pool[kRank](self, output_size);
  }
  constexpr std::array<int64_t, 3> kLastDims = {-1, -2, -3};
  Tensor mean = ops.mean(self, IntList(kLastDims).first(kRank), true);
  if (self.dim() != kRank + 2 || !rules::is_channels_last(self)) return mean;
  SymDims strides(kRank + 2, self.sym_size(1));
  strides[1] = 1;
  return mean.as_strided(mean.sym_sizes(), strides, mean.sym_storage_offset());
}

std::array<SymInt, 2> size_of_row(SymIntList output_size) {
  rules::check_output_size(output_size, 1, 0);
  return {1, output_size[0]};
}

Tensor adaptive_avg_pool1d(const Ops& ops, const Tensor& self, SymIntList output_size) {
  return ops.squeeze(adaptive_avg_pool<2>(ops, as_row(ops, self), size_of_row(output_size)), -2);
}

Pair adaptive_max_pool1d(const Ops& ops, const Tensor& self, SymIntList output_size) {
  rules::check_image("self", self, 1, Batching::Optional);
  return as_lines(ops,
                  ops.adaptive_max_pool2d.call<Pair>(as_row(ops, self), size_of_row(output_size)));
}

}  // namespace

void define_pooling(const Definer& define) {
  define.implicit(
      "max_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=[0], "
      "int[1] dilation=[1], bool ceil_mode=False)",
      max_pool1d);
  define.implicit(
      "max_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, "
      "int[2] dilation=1, bool ceil_mode=False)",
      max_pool<2>);
  define.implicit(
      "max_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, "
      "int[3] dilation=1, bool ceil_mode=False)",
      max_pool<3>);
  define.implicit(
      "max_pool1d_with_indices(Tensor self, int[1] kernel_size, int[1] stride=[], "
      "int[1] padding=[0], int[1] dilation=[1], bool ceil_mode=False) -> (Tensor, Tensor)",
      max_pool1d_with_indices);
  define.primitive(
      "max_pool2d_with_indices(Tensor self, int[2] kernel_size, int[2] stride=[], "
      "int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
      {kOut, "max_pool2d_with_indices.out(out, indices)"});
  define.primitive(
      "max_pool3d_with_indices(Tensor self, int[3] kernel_size, int[3] stride=[], "
      "int[3] padding=0, int[3] dilation=1, bool ceil_mode=False) -> (Tensor, Tensor)",
      {kOut, "max_pool3d_with_indices.out(out, indices)"});
  define.primitive(
      "max_pool2d_with_indices_backward(Tensor grad_output, Tensor self, int[2] kernel_size, "
      "int[2] stride, int[2] padding, int[2] dilation, bool ceil_mode, Tensor indices)");
  define.composite("max_unpool2d(Tensor self, Tensor indices, SymInt[2] output_size)",
                   max_unpool2d);

  define.implicit(
      "avg_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=[0], "
      "bool ceil_mode=False, bool count_include_pad=True)",
      avg_pool1d, kExplicitOut);
  define.primitive(
      "avg_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, "
      "bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None)",
      kOut);
  define.primitive(
      "avg_pool3d(Tensor self, int[3] kernel_size, int[3] stride=[], int[3] padding=0, "
      "bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None)",
      kOut);
  define.primitive(
      "avg_pool2d_backward(Tensor grad_output, Tensor self, int[2] kernel_size, int[2] stride, "
      "int[2] padding, bool ceil_mode, bool count_include_pad, int? divisor_override)");

  define.implicit("adaptive_avg_pool1d(Tensor self, int[1] output_size)", adaptive_avg_pool1d,
                  kExplicitOut);
  define.implicit("adaptive_avg_pool2d(Tensor self, SymInt[2] output_size)", adaptive_avg_pool<2>,
                  kExplicitOut);
  define.implicit("adaptive_avg_pool3d(Tensor self, SymInt[3] output_size)", adaptive_avg_pool<3>,
                  kExplicitOut);
  define.primitive("_adaptive_avg_pool2d(Tensor self, SymInt[2] output_size)", kOut);
  define.primitive("_adaptive_avg_pool3d(Tensor self, SymInt[3] output_size)", kOut);
  define.primitive("_adaptive_avg_pool2d_backward(Tensor grad_output, Tensor self)");
  define.implicit("adaptive_max_pool1d(Tensor self, int[1] output_size) -> (Tensor, Tensor)",
                  adaptive_max_pool1d);
  define.primitive("adaptive_max_pool2d(Tensor self, int[2] output_size) -> (Tensor, Tensor)",
                   {kOut, "adaptive_max_pool2d.out(out, indices)"});
  define.primitive("adaptive_max_pool3d(Tensor self, int[3] output_size) -> (Tensor, Tensor)",
                   {kOut, "adaptive_max_pool3d.out(out, indices)"});
}

}  // namespace opyard::aten
