// Convolution of every rank, in terms of the one operator that backends implement.
#include <array>

#include "aten/definer.hpp"
#include "common/nn/window.hpp"

namespace opyard::aten {
namespace {

using rules::Batching;

constexpr std::array<int64_t, 1> kZero = {0};

Tensor convolve(const Ops& ops, size_t rank, const Tensor& input, const Tensor& weight,
                const OptionalTensor& bias, const rules::WindowLists& lists, bool transposed,
                IntList output_padding, int64_t groups) {
  rules::check_rank("input", input, rank, Batching::Optional);
  const bool is_batched = input.sym_sizes().size() == rank + 2;
  const Tensor result =
      ops.convolution(is_batched ? input : ops.unsqueeze(input, 0), weight, bias, lists.stride,
                      lists.padding, lists.dilation, transposed, output_padding, groups);
  return is_batched ? result : ops.squeeze(result, 0);
}

template <size_t kRank>
Tensor conv(const Ops& ops, const Tensor& input, const Tensor& weight, const OptionalTensor& bias,
            IntList stride, IntList padding, IntList dilation, int64_t groups) {
  return convolve(ops, kRank, input, weight, bias, {stride, padding, dilation}, false,
                  std::array<int64_t, kRank>{}, groups);
}

template <size_t kRank>
Tensor conv_transpose(const Ops& ops, const Tensor& input, const Tensor& weight,
                      const OptionalTensor& bias, IntList stride, IntList padding,
                      IntList output_padding, int64_t groups, IntList dilation) {
  return convolve(ops, kRank, input, weight, bias, {stride, padding, dilation}, true,
                  output_padding, groups);
}

// Sets the padding that keeps the size. Where that is odd, the input gets the rest at its end.
Tensor pad_for_same_size(const Ops& ops, const Tensor& input, const Tensor& weight, IntList stride,
                         IntList dilation, std::span<int64_t> padding) {
  const size_t rank = padding.size();
  rules::check_rank("input", input, rank, Batching::Optional);
  rules::check_rank("weight", weight, rank, Batching::Required);
  const rules::SymAxes axes = rules::axes_of(
      input.sym_sizes().last(rank), weight.sym_sizes().last(rank), {stride, kZero, dilation});
  DimList rest(2 * rank, 0);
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
  return is_uneven ? ops.constant_pad(input, rest) : input;
}

template <size_t kRank>
Tensor conv_padded(const Ops& ops, const Tensor& input, const Tensor& weight,
                   const OptionalTensor& bias, IntList stride, std::string_view mode,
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
Tensor convolution_with_flags(const Ops& ops, const Tensor& input, const Tensor& weight,
                              const OptionalTensor& bias, IntList stride, IntList padding,
                              IntList dilation, bool transposed, IntList output_padding,
                              int64_t groups, bool /*benchmark*/, bool /*deterministic*/,
                              bool /*cudnn_enabled*/, bool /*allow_tf32*/) {
  return ops.convolution(input, weight, bias, stride, padding, dilation, transposed, output_padding,
                         groups);
}

}  // namespace

void define_convolution(const Definer& define) {
  define.primitive(
      "convolution(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, "
      "SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups)",
      kOut);
  define.composite(
      "_convolution(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, "
      "SymInt[] dilation, bool transposed, SymInt[] output_padding, SymInt groups, bool benchmark, "
      "bool deterministic, bool cudnn_enabled, bool allow_tf32)",
      convolution_with_flags, kOut);
  define.primitive(
      "convolution_backward(Tensor grad_output, Tensor input, Tensor weight, SymInt[]? bias_sizes, "
      "SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, "
      "SymInt[] output_padding, SymInt groups, bool[3] output_mask) -> (Tensor, Tensor, Tensor)");
  define.primitive(
      "im2col(Tensor self, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride)",
      kOut);
  define.primitive(
      "col2im(Tensor self, SymInt[2] output_size, int[2] kernel_size, int[2] dilation, "
      "int[2] padding, int[2] stride)",
      kOut);

  define.implicit(
      "conv1d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[1] stride=[1], "
      "SymInt[1] padding=[0], SymInt[1] dilation=[1], SymInt groups=1)",
      conv<1>);
  define.implicit(
      "conv1d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[1] stride=[1], "
      "str padding=\"valid\", SymInt[1] dilation=[1], SymInt groups=1)",
      conv_padded<1>);
  define.implicit(
      "conv2d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[2] stride=[1, 1], "
      "SymInt[2] padding=[0, 0], SymInt[2] dilation=[1, 1], SymInt groups=1)",
      conv<2>);
  define.implicit(
      "conv2d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[2] stride=[1, 1], "
      "str padding=\"valid\", SymInt[2] dilation=[1, 1], SymInt groups=1)",
      conv_padded<2>);
  define.implicit(
      "conv3d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[3] stride=[1, 1, 1], "
      "SymInt[3] padding=[0, 0, 0], SymInt[3] dilation=[1, 1, 1], SymInt groups=1)",
      conv<3>);
  define.implicit(
      "conv3d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[3] stride=[1, 1, 1], "
      "str padding=\"valid\", SymInt[3] dilation=[1, 1, 1], SymInt groups=1)",
      conv_padded<3>);
  define.implicit(
      "conv_transpose1d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[1] stride=[1], "
      "SymInt[1] padding=[0], SymInt[1] output_padding=[0], SymInt groups=1, "
      "SymInt[1] dilation=[1])",
      conv_transpose<1>);
  define.implicit(
      "conv_transpose2d.input(Tensor input, Tensor weight, Tensor? bias=None, "
      "SymInt[2] stride=[1, 1], SymInt[2] padding=[0, 0], SymInt[2] output_padding=[0, 0], "
      "SymInt groups=1, SymInt[2] dilation=[1, 1])",
      conv_transpose<2>);
  define.implicit(
      "conv_transpose3d.input(Tensor input, Tensor weight, Tensor? bias=None, "
      "SymInt[3] stride=[1, 1, 1], SymInt[3] padding=[0, 0, 0], "
      "SymInt[3] output_padding=[0, 0, 0], SymInt groups=1, SymInt[3] dilation=[1, 1, 1])",
      conv_transpose<3>);
}

}  // namespace opyard::aten
