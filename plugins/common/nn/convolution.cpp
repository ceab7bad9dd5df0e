#include "common/nn/convolution.hpp"

#include "common/dtypes.hpp"

namespace opyard::common::rules {
namespace {

void check_weight(const Tensor& input, const Tensor& weight, int64_t groups, bool transposed) {
  const SymIntList sizes = weight.sym_sizes();
  if (weight.dim() < 3 || weight.dim() > 5 || known_equal(sizes[0], 0) ||
      has_no_elements(sizes.subspan(2))) {
    fail(OY_INVALID_ARGUMENT,
         "'weight' has shape {}, but must be {} and 1 to 3 kernel sizes, none of them 0", sizes,
         transposed ? "in_channels, out_channels / groups" : "out_channels, in_channels / groups");
  }
  check_rank("input", input, sizes.size() - 2, Batching::Required);
  if (groups < 1 || sizes[0] % groups != 0) {
    fail(OY_INVALID_ARGUMENT,
         "'groups' is {}, but must be positive and divide the first size of the weight's shape {}",
         groups, sizes);
  }
  const SymInt channels = transposed ? sizes[0] : sizes[1] * groups;
  if (input.sym_size(1) != channels) {
    fail(OY_INVALID_ARGUMENT,
         "'input' of shape {} has {} channels, but a weight of shape {} with groups={} needs {}",
         input.sym_sizes(), input.sym_size(1), sizes, groups, channels);
  }
  check_like("weight", weight, {input.dtype(), Dims<SymInt>(sizes), {}});
}

// Makes the given sizes the axes' `output`, and finds the `input` that leads to them.
void transpose_axes(SymAxes& axes, size_t rank, IntList output_padding) {
  for (size_t dim = 0; dim < rank; ++dim) {
    Axis<SymInt>& axis = axes[kMostAxes - rank + dim];
    const int64_t extra = value_for("output_padding", output_padding, dim, rank, 0);
    if (extra >= std::max(axis.stride, axis.dilation)) {
      fail(OY_INVALID_ARGUMENT,
           "'output_padding' is {}, but must be less than the stride ({}) or the dilation ({})",
           output_padding, axis.stride, axis.dilation);
    }
    axis.output = axis.input;
    const SymInt whole =
        (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + extra + 1;
    axis.input = whole - axis.padding - axis.padding;
    if (known_less(axis.input, 1)) {
      fail(OY_INVALID_ARGUMENT,
           "a padding of {} on each side leaves nothing of a result of size {}", axis.padding,
           whole);
    }
    axis.input = sym_max(axis.input, 1);
  }
}

// As the image of one row that PyTorch convolves in its place.
bool is_channels_last_line(const Tensor& line) {
  if (seems_less(line.sym_stride(2), line.sym_stride(1))) return false;
  Dims<SymInt> sizes(line.sym_sizes());
  Dims<SymInt> strides(line.sym_strides());
  strides.insert(2, times(sizes[2], strides[2]));
  sizes.insert(2, 1);
  return is_channels_last(line.as_strided(sizes, strides, line.sym_storage_offset()));
}

// Of PyTorch's kernels for 3 dimensions only oneDNN's keeps channels last. That takes no float64,
// and no single small volume of float32. These are its choices on several threads.
bool keeps_volume_format(const Tensor& input, const Tensor& weight, int64_t groups) {
  if (input.dtype() != DType::Float32) return arithmetic_dtype(input.dtype()) == DType::Float32;
  constexpr int64_t kMostInSmall = 20480;
  const bool has_wide_kernel =
      known_less(3, weight.sym_size(-1)) && known_less(3, weight.sym_size(-2));
  return groups > 1 || has_wide_kernel || !known_equal(input.sym_size(0), 1) ||
         !known_at_most(element_count(input.sym_sizes().first(4)), SymInt(kMostInSmall));
}

// Nor does it take a transposed convolution of this kind.
bool pads_past_stride(const SymAxes& axes, IntList output_padding) {
  for (size_t dim = 0; dim < kMostAxes; ++dim) {
    if (value_for("output_padding", output_padding, dim, kMostAxes, 0) >= axes[dim].stride)
      return true;
  }
  return false;
}

bool gives_channels_last(const Tensor& input, const Tensor& weight, int64_t groups) {
  // A line is made contiguous first, unless it is already.
  if (input.dim() == 3) {
    return is_channels_last_line(weight) || (input.is_contiguous() && is_channels_last_line(input));
  }
  return (is_channels_last(input) || is_channels_last(weight)) &&
         (input.dim() == 4 || keeps_volume_format(input, weight, groups));
}

Output<SymInt> output_like(const Tensor& tensor, bool channels_last) {
  return image_output(tensor.dtype(), tensor.sym_sizes(), {}, channels_last);
}

SymAxes column_axes(SymIntList image, IntList kernel_size, const WindowLists& lists) {
  for (const IntList list : {kernel_size, lists.stride, lists.padding, lists.dilation}) {
    if (list.size() != 2) {
      fail(OY_INVALID_ARGUMENT,
           "'kernel_size', 'dilation', 'padding' and 'stride' need 2 values each, but one is {}",
           list);
    }
  }
  SymAxes axes = axes_of(image, kernel_size, lists);
  count_windows(axes, 2);
  return axes;
}

}  // namespace

Convolution convolution(const Tensor& input, const Tensor& weight,
                        const std::optional<Tensor>& bias, IntList stride, IntList padding,
                        IntList dilation, bool transposed, IntList output_padding, int64_t groups) {
  check_weight(input, weight, groups, transposed);
  check_kind(input.dtype(), kNumbers);
  const SymIntList image = input.sym_sizes().subspan(2);
  const size_t rank = image.size();
  const SymInt channels = transposed ? weight.sym_size(1) * groups : weight.sym_size(0);
  if (bias) check_like("bias", *bias, {input.dtype(), {channels}, {}});
  const bool has_images = !has_no_elements(input.sym_sizes().first(2));
  if (has_images && has_no_elements(image)) {
    fail(OY_INVALID_ARGUMENT, "'input' has shape {}, but only its batch or channels may be empty",
         input.sym_sizes());
  }

  SymAxes axes = axes_of(image, weight.sym_sizes().subspan(2), {stride, padding, dilation});
  if (transposed) {
    transpose_axes(axes, rank, output_padding);
  } else {
    for (size_t dim = 0; dim < rank; ++dim) {
      value_for("output_padding", output_padding, dim, rank, 0);
    }
    count_windows(axes, rank);
  }
  // As in PyTorch, an input without channels gives a result without any.
  const std::array outer = {input.sym_size(0),
                            known_equal(input.sym_size(1), 0) ? SymInt(0) : channels};
  const auto spatial =
      sizes_along(axes, rank, transposed ? &Axis<SymInt>::input : &Axis<SymInt>::output);
  const bool channels_last = has_images && gives_channels_last(input, weight, groups) &&
                             (!transposed || rank != 3 || !pads_past_stride(axes, output_padding));
  return {&input,
          &weight,
          bias ? &*bias : nullptr,
          axes,
          groups,
          transposed,
          image_output(input.dtype(), outer, spatial, channels_last)};
}

ConvolutionBackward convolution_backward(const Tensor& grad_output, const Tensor& input,
                                         const Tensor& weight,
                                         std::optional<SymIntList> /*bias_sizes*/, IntList stride,
                                         IntList padding, IntList dilation, bool transposed,
                                         IntList output_padding, int64_t groups,
                                         const std::vector<bool>& output_mask) {
  const Convolution forward = convolution(input, weight, std::nullopt, stride, padding, dilation,
                                          transposed, output_padding, groups);
  const DType dtype = input.dtype();
  check_kind(dtype, kFloats);
  check_like("grad_output", grad_output, forward.result);
  if (output_mask.size() != 3) {
    fail(OY_INVALID_ARGUMENT, "'output_mask' has {} values, but needs 3", output_mask.size());
  }
  const bool channels_last = !forward.result.strides.empty();
  const SymInt channels = transposed ? weight.sym_size(1) * groups : weight.sym_size(0);
  ConvolutionBackward plan{forward,
                           &grad_output,
                           {output_like(input, channels_last),
                            output_like(weight, channels_last),
                            {dtype, {channels}, {}}}};
  for (size_t i = 0; i < 3; ++i) {
    if (!output_mask[i]) plan.gradients[i] = {dtype, {SymInt(0)}, {}};
  }
  return plan;
}

Columns im2col(const Tensor& self, IntList kernel_size, IntList dilation, IntList padding,
               IntList stride) {
  check_image("self", self, 2, Batching::Optional);
  check_floating_or(self.dtype(), DType::Bool);
  const SymIntList sizes = self.sym_sizes();
  const SymAxes axes = column_axes(sizes.last(2), kernel_size, {stride, padding, dilation});
  const std::array matrix = {self.sym_size(-3) * axes[1].kernel * axes[2].kernel,
                             axes[1].output * axes[2].output};
  return {&self, axes, false,
          image_output(self.dtype(), sizes.first(sizes.size() - 3), matrix, false)};
}

Columns col2im(const Tensor& self, SymIntList output_size, IntList kernel_size, IntList dilation,
               IntList padding, IntList stride) {
  check_image("self", self, 1, Batching::Optional);
  check_floating_or(self.dtype(), DType::Bool);
  check_output_size(output_size, 2, 0);
  const SymAxes axes = column_axes(output_size, kernel_size, {stride, padding, dilation});
  const SymInt taps = axes[1].kernel * axes[2].kernel;
  const SymInt windows = axes[1].output * axes[2].output;
  if (self.sym_size(-2) % taps != 0 || self.sym_size(-1) != windows) {
    fail(OY_INVALID_ARGUMENT,
         "'self' has shape {}, but must end in a multiple of the kernel's {} elements, and then "
         "the {} windows that fit in {}",
         self.sym_sizes(), taps, windows, output_size);
  }
  Dims<SymInt> outer(self.sym_sizes().first(self.sym_sizes().size() - 2));
  outer.push_back(self.sym_size(-2) / taps);
  return {&self, axes, true, image_output(self.dtype(), outer, output_size, false)};
}

}  // namespace opyard::common::rules
