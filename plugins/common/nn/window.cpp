#include "common/nn/window.hpp"

#include "common/formats.hpp"
#include "common/strides.hpp"

namespace opyard::common::rules {

Axes plain_axes(const SymAxes& axes) {
  Axes plain;
  std::transform(axes.begin(), axes.end(), plain.begin(), [](const Axis<SymInt>& axis) {
    return Axis<int64_t>{axis.input.value(), axis.output.value(), axis.kernel.value(),
                         axis.stride,        axis.padding,        axis.dilation};
  });
  return plain;
}

int64_t value_for(const char* name, IntList values, size_t dim, size_t rank, int64_t least) {
  if (values.size() != 1 && values.size() != rank) {
    fail(OY_INVALID_ARGUMENT, "'{}' is {}, but needs one value, or one for each of {} dimensions",
         name, values, rank);
  }
  const int64_t value = values[values.size() == 1 ? 0 : dim];
  if (value < least) {
    fail(OY_INVALID_ARGUMENT, "'{}' is {}, but each value must be at least {}", name, values,
         least);
  }
  return value;
}

SymAxes axes_of(SymIntList input, SymIntList kernel, const WindowLists& lists) {
  const size_t rank = input.size();
  SymAxes axes;
  for (size_t dim = 0; dim < rank; ++dim) {
    axes[kMostAxes - rank + dim] = {
        .input = input[dim],
        .kernel = kernel[dim],
        .stride = value_for("stride", lists.stride, dim, rank, 1),
        .padding = value_for("padding", lists.padding, dim, rank, 0),
        .dilation = value_for("dilation", lists.dilation, dim, rank, 1)};
  }
  return axes;
}

SymAxes axes_of(SymIntList input, IntList kernel_size, const WindowLists& lists) {
  Dims<SymInt> kernel;
  for (size_t dim = 0; dim < input.size(); ++dim) {
    kernel.push_back(value_for("kernel_size", kernel_size, dim, input.size(), 1));
  }
  return axes_of(input, kernel.span(), lists);
}

void count_windows(SymAxes& axes, size_t rank, bool ceil_mode) {
  for (Axis<SymInt>& axis : std::span(axes).last(rank)) {
    const SymInt padded = axis.input + axis.padding + axis.padding;
    const SymInt extent = (axis.kernel - 1) * axis.dilation + 1;
    axis.output = (padded - extent + (ceil_mode ? axis.stride - 1 : 0)) / axis.stride + 1;
    // No window starts in the padding at the end.
    if (ceil_mode) {
      axis.output = sym_min(axis.output, (axis.input + axis.padding - 1) / axis.stride + 1);
    }
    if (known_less(axis.output, 1)) {
      fail(OY_INVALID_ARGUMENT,
           "a kernel of size {} does not fit in an image of size {}: it spans {} where the padded "
           "image has {}",
           sizes_along(axes, rank, &Axis<SymInt>::kernel),
           sizes_along(axes, rank, &Axis<SymInt>::input), extent, padded);
    }
    axis.output = sym_max(axis.output, 1);
  }
}

Dims<SymInt> sizes_along(const SymAxes& axes, size_t rank, SymInt Axis<SymInt>::* member) {
  Dims<SymInt> sizes;
  for (const Axis<SymInt>& axis : std::span(axes).last(rank)) sizes.push_back(axis.*member);
  return sizes;
}

void check_rank(const char* name, const Tensor& image, size_t rank, Batching batching) {
  const size_t dims = image.sym_sizes().size();
  if (dims == rank + 2 || (dims == rank + 1 && batching == Batching::Optional)) return;
  const std::string spatial = std::array{"C, L]", "C, H, W]", "C, D, H, W]"}[rank - 1];
  fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but must be [N, {}{}", name, image.sym_sizes(),
       spatial, batching == Batching::Optional ? " or [" + spatial : "");
}

void check_image(const char* name, const Tensor& image, size_t rank, Batching batching) {
  check_rank(name, image, rank, batching);
  if (has_no_elements(image.sym_sizes().last(rank + 1))) {
    fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but only its batch may be empty", name,
         image.sym_sizes());
  }
}

void check_output_size(SymIntList output_size, size_t rank, int64_t least) {
  const auto is_too_small = [least](SymInt size) { return known_less(size, least); };
  if (output_size.size() != rank || std::ranges::any_of(output_size, is_too_small)) {
    fail(OY_INVALID_ARGUMENT, "'output_size' is {}, but needs {} values of at least {}",
         output_size, rank, least);
  }
}

void check_like(const char* name, const Tensor& tensor, const Output<SymInt>& expected) {
  if (!same(tensor.sym_sizes(), expected.sizes)) {
    fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but the other arguments need {}", name,
         tensor.sym_sizes(), expected.sizes);
  }
  if (tensor.dtype() != expected.dtype) {
    fail(OY_TYPE_MISMATCH, "'{}' is {}, but must be {}: convert it with aten::to.dtype", name,
         tensor.dtype(), expected.dtype);
  }
}

void check_floating_or(DType dtype, DType other) {
  if (!is_floating(dtype) && dtype != other) {
    fail(OY_TYPE_MISMATCH, "the dtype is {}, but this operator needs a floating-point dtype or {}",
         dtype, other);
  }
}

bool is_channels_last(const Tensor& image) {
  return nearest_format(image) != MemoryFormat::Contiguous;
}

Output<SymInt> image_output(DType dtype, SymIntList outer, SymIntList spatial, bool channels_last) {
  Output<SymInt> output{dtype, Dims<SymInt>(outer), {}};
  output.sizes.append(spatial);
  if (channels_last) {
    output.strides = dense_strides(output.sizes.span(), channels_last_order(output.sizes.size()),
                                   EmptyDims::CountAsZero);
  }
  return output;
}

}  // namespace opyard::common::rules
