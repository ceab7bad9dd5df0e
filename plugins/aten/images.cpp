// The composites of convolution, pooling and resampling.
#include <cmath>

#include "aten/aten.hpp"
#include "common/nn/resampling.hpp"

namespace opyard::aten {
namespace {

namespace rules = common::rules;
using common::fail;
using rules::Batching;
using std::optional;
using Pair = std::tuple<Tensor, Tensor>;

// For 2 and 3 dimensions.
struct ByRank {
  Operator two;
  Operator three;

  const Operator& operator[](size_t rank) const { return rank == 2 ? two : three; }
};

struct ImageOperators {
  RuntimeRef runtime;

  Operator adaptive_max_pool2d = runtime.handle("aten::adaptive_max_pool2d");
  Operator avg_pool2d = runtime.handle("aten::avg_pool2d");
  Operator contiguous = runtime.handle("aten::contiguous");
  Operator convolution = runtime.handle("aten::convolution");
  Operator max_pool2d = runtime.handle("aten::max_pool2d");
  Operator mean = runtime.handle("aten::mean.dim");
  Operator pad = runtime.handle("aten::constant_pad_nd");
  Operator squeeze = runtime.handle("aten::squeeze.dim");
  Operator unsqueeze = runtime.handle("aten::unsqueeze");
  ByRank adaptive_avg_pool{runtime.handle("aten::_adaptive_avg_pool2d"),
                           runtime.handle("aten::_adaptive_avg_pool3d")};
  ByRank grid_sampler{runtime.handle("aten::grid_sampler_2d"),
                      runtime.handle("aten::grid_sampler_3d")};
  ByRank max_pool_with_indices{runtime.handle("aten::max_pool2d_with_indices"),
                               runtime.handle("aten::max_pool3d_with_indices")};
};

constexpr std::array<int64_t, 1> kZero = {0};

// ---- Convolution --------------------------------------------------------------------------------

Tensor convolve(const ImageOperators& ops, size_t rank, const Tensor& input, const Tensor& weight,
                const optional<Tensor>& bias, const rules::WindowLists& lists, bool transposed,
                IntList output_padding, int64_t groups) {
  rules::check_rank("input", input, rank, Batching::Optional);
  const bool is_batched = input.sym_sizes().size() == rank + 2;
  const Tensor result =
      ops.convolution(is_batched ? input : ops.unsqueeze(input, 0), weight, bias, lists.stride,
                      lists.padding, lists.dilation, transposed, output_padding, groups);
  return is_batched ? result : ops.squeeze(result, 0);
}

template <size_t kRank>
Tensor conv(const ImageOperators& ops, const Tensor& input, const Tensor& weight,
            const optional<Tensor>& bias, IntList stride, IntList padding, IntList dilation,
            int64_t groups) {
  return convolve(ops, kRank, input, weight, bias, {stride, padding, dilation}, false,
                  std::array<int64_t, kRank>{}, groups);
}

template <size_t kRank>
Tensor conv_transpose(const ImageOperators& ops, const Tensor& input, const Tensor& weight,
                      const optional<Tensor>& bias, IntList stride, IntList padding,
                      IntList output_padding, int64_t groups, IntList dilation) {
  return convolve(ops, kRank, input, weight, bias, {stride, padding, dilation}, true,
                  output_padding, groups);
}

// Sets the padding that keeps the size. Where that is odd, the input gets the rest at its end.
Tensor pad_for_same_size(const ImageOperators& ops, const Tensor& input, const Tensor& weight,
                         IntList stride, IntList dilation, std::span<int64_t> padding) {
  const size_t rank = padding.size();
  rules::check_rank("input", input, rank, Batching::Optional);
  rules::check_rank("weight", weight, rank, Batching::Required);
  const rules::SymAxes axes = rules::axes_of(
      input.sym_sizes().last(rank), weight.sym_sizes().last(rank), {stride, kZero, dilation});
  common::Dims<int64_t> rest(2 * rank, 0);
  bool is_uneven = false;
  for (size_t back = 0; back < rank; ++back) {
    const auto& axis = axes[rules::kMostAxes - 1 - back];
    if (axis.stride != 1) {
      fail(OY_INVALID_ARGUMENT, R"(the padding "same" needs a stride of 1, but it is {})", stride);
    }
    const int64_t total = sym_max((axis.kernel - 1) * axis.dilation, 0).value();
    padding[rank - 1 - back] = total / 2;
    rest[2 * back + 1] = total % 2;
    is_uneven |= total % 2 != 0;
  }
  return is_uneven ? ops.pad(input, rest) : input;
}

template <size_t kRank>
Tensor conv_padded(const ImageOperators& ops, const Tensor& input, const Tensor& weight,
                   const optional<Tensor>& bias, IntList stride, std::string_view mode,
                   IntList dilation, int64_t groups) {
  if (mode != "valid" && mode != "same") {
    fail(OY_INVALID_ARGUMENT, R"('padding' is "{}", but must be "valid" or "same")", mode);
  }
  std::array<int64_t, kRank> padding{};
  const Tensor padded =
      mode == "same" ? pad_for_same_size(ops, input, weight, stride, dilation, padding) : input;
  return conv<kRank>(ops, padded, weight, bias, stride, padding, dilation, groups);
}

// The flags choose among cuDNN's algorithms.
Tensor convolution_with_flags(const ImageOperators& ops, const Tensor& input, const Tensor& weight,
                              const optional<Tensor>& bias, IntList stride, IntList padding,
                              IntList dilation, bool transposed, IntList output_padding,
                              int64_t groups, bool /*benchmark*/, bool /*deterministic*/,
                              bool /*cudnn_enabled*/, bool /*allow_tf32*/) {
  return ops.convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding,
                         groups);
}

// ---- Pooling ------------------------------------------------------------------------------------

// A line is pooled as an image of one row.
Tensor as_row(const ImageOperators& ops, const Tensor& self) {
  rules::check_rank("self", self, 1, Batching::Optional);
  return ops.unsqueeze(self, -2);
}

std::array<int64_t, 2> along_row(const char* name, IntList values, int64_t least) {
  return {least, rules::value_for(name, values, 0, 1, least)};
}

// Calls a 2-dimensional pooling with the arguments of a 1-dimensional one.
template <class R = Tensor, class... Rest>
R pool_row(const ImageOperators& ops, const Operator& pool, const Tensor& self, IntList kernel_size,
           IntList stride, IntList padding, const Rest&... rest) {
  const auto kernel = along_row("kernel_size", kernel_size, 1);
  return pool.call<R>(as_row(ops, self), kernel,
                      stride.empty() ? kernel : along_row("stride", stride, 1),
                      along_row("padding", padding, 0), rest...);
}

Pair as_lines(const ImageOperators& ops, const Pair& rows) {
  return {ops.squeeze(std::get<0>(rows), -2), ops.squeeze(std::get<1>(rows), -2)};
}

Tensor max_pool1d(const ImageOperators& ops, const Tensor& self, IntList kernel_size,
                  IntList stride, IntList padding, IntList dilation, bool ceil_mode) {
  const Tensor rows = pool_row(ops, ops.max_pool2d, self, kernel_size, stride, padding,
                               along_row("dilation", dilation, 1), ceil_mode);
  return ops.contiguous(ops.squeeze(rows, -2));
}

Pair max_pool1d_with_indices(const ImageOperators& ops, const Tensor& self, IntList kernel_size,
                             IntList stride, IntList padding, IntList dilation, bool ceil_mode) {
  return as_lines(ops, pool_row<Pair>(ops, ops.max_pool_with_indices[2], self, kernel_size, stride,
                                      padding, along_row("dilation", dilation, 1), ceil_mode));
}

template <size_t kRank>
Tensor max_pool(const ImageOperators& ops, const Tensor& self, IntList kernel_size, IntList stride,
                IntList padding, IntList dilation, bool ceil_mode) {
  const Operator& pool = ops.max_pool_with_indices[kRank];
  return std::get<0>(pool.call<Pair>(self, kernel_size, stride, padding, dilation, ceil_mode));
}

Tensor avg_pool1d(const ImageOperators& ops, const Tensor& self, IntList kernel_size,
                  IntList stride, IntList padding, bool ceil_mode, bool count_include_pad) {
  return ops.squeeze(pool_row(ops, ops.avg_pool2d, self, kernel_size, stride, padding, ceil_mode,
                              count_include_pad),
                     -2);
}

// One window for the whole image is a mean.
template <size_t kRank>
Tensor adaptive_avg_pool(const ImageOperators& ops, const Tensor& self, SymIntList output_size) {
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

Tensor adaptive_avg_pool1d(const ImageOperators& ops, const Tensor& self, SymIntList output_size) {
  return ops.squeeze(adaptive_avg_pool<2>(ops, as_row(ops, self), size_of_row(output_size)), -2);
}

Pair adaptive_max_pool1d(const ImageOperators& ops, const Tensor& self, SymIntList output_size) {
  rules::check_image("self", self, 1, Batching::Optional);
  return as_lines(ops,
                  ops.adaptive_max_pool2d.call<Pair>(as_row(ops, self), size_of_row(output_size)));
}

// ---- Resampling ---------------------------------------------------------------------------------

Tensor grid_sampler(const ImageOperators& ops, const Tensor& input, const Tensor& grid,
                    int64_t interpolation_mode, int64_t padding_mode, bool align_corners) {
  return ops.grid_sampler[input.dim() == 5 ? 3 : 2](input, grid, interpolation_mode, padding_mode,
                                                    align_corners);
}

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

template <class... Flags>
void add_vec_overload(const Library& library, const std::string& name, size_t rank,
                      Source source = Source()) {
  const auto kernel = [plain = library.runtime().handle("aten::" + name), rank](
                          const Tensor& input, optional<SymIntList> output_size, Flags... flags,
                          const Factors& factors) {
    return upsample(plain, rank, input, output_size, factors, flags...);
  };
  library.impl(name + ".vec", key::CompositeImplicitAutograd, kernel, {.flags = OY_KERNEL_SYMBOLIC},
               source);
}

}  // namespace

void register_images(const Library& library) {
  const auto ops = std::make_shared<const ImageOperators>(ImageOperators{library.runtime()});
  const KernelOptions symbolic{.flags = OY_KERNEL_SYMBOLIC};
  common::Registrar(library, ops, key::CompositeExplicitAutograd, symbolic)
      .kernel("_convolution", convolution_with_flags);

  const common::Registrar composites(library, ops, key::CompositeImplicitAutograd, symbolic);
  composites.kernel("conv1d", conv<1>);
  composites.kernel("conv2d", conv<2>);
  composites.kernel("conv3d", conv<3>);
  composites.kernel("conv1d.padding", conv_padded<1>);
  composites.kernel("conv2d.padding", conv_padded<2>);
  composites.kernel("conv3d.padding", conv_padded<3>);
  composites.kernel("conv_transpose1d", conv_transpose<1>);
  composites.kernel("conv_transpose2d.input", conv_transpose<2>);
  composites.kernel("conv_transpose3d.input", conv_transpose<3>);

  composites.kernel("max_pool1d", max_pool1d);
  composites.kernel("max_pool1d_with_indices", max_pool1d_with_indices);
  composites.kernel("max_pool2d", max_pool<2>);
  composites.kernel("max_pool3d", max_pool<3>);
  composites.kernel("avg_pool1d", avg_pool1d);
  composites.kernel("adaptive_avg_pool1d", adaptive_avg_pool1d);
  composites.kernel("adaptive_avg_pool2d", adaptive_avg_pool<2>);
  composites.kernel("adaptive_avg_pool3d", adaptive_avg_pool<3>);
  composites.kernel("adaptive_max_pool1d", adaptive_max_pool1d);

  composites.kernel("grid_sampler", grid_sampler);
  for (size_t rank = 1; rank <= rules::kMostAxes; ++rank) {
    add_vec_overload(library, "upsample_nearest" + std::to_string(rank) + 'd', rank);
    add_vec_overload(library, "_upsample_nearest_exact" + std::to_string(rank) + 'd', rank);
  }
  add_vec_overload<bool>(library, "upsample_linear1d", 1);
  add_vec_overload<bool>(library, "upsample_bilinear2d", 2);
  add_vec_overload<bool>(library, "upsample_trilinear3d", 3);
  add_vec_overload<bool>(library, "upsample_bicubic2d", 2);
  add_vec_overload<bool>(library, "_upsample_bilinear2d_aa", 2);
  add_vec_overload<bool>(library, "_upsample_bicubic2d_aa", 2);
}

}  // namespace opyard::aten
