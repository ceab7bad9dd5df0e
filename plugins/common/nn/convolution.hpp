// Convolutions, and the two operators that lay out their windows as columns.
#pragma once

#include <optional>
#include <vector>

#include "common/nn/window.hpp"

namespace opyard::common::rules {

// A transposed convolution runs against its axes: from their `output` to their `input`.
struct Convolution {
  const Tensor* input;
  const Tensor* weight;
  const Tensor* bias;  // or null
  SymAxes axes;
  int64_t groups;
  bool transposed;
  Output<SymInt> result;

  const Output<SymInt>& output() const { return result; }
};

Convolution convolution(const Tensor& input, const Tensor& weight,
                        const std::optional<Tensor>& bias, IntList stride, IntList padding,
                        IntList dilation, bool transposed, IntList output_padding, int64_t groups);

struct ConvolutionBackward {
  Convolution forward;
  const Tensor* grad;
  // For the input, the weight and the bias. One that is not wanted has the shape [0].
  std::array<Output<SymInt>, 3> gradients;

  const std::array<Output<SymInt>, 3>& outputs() const { return gradients; }
};

ConvolutionBackward convolution_backward(const Tensor& grad_output, const Tensor& input,
                                         const Tensor& weight, std::optional<SymIntList> bias_sizes,
                                         IntList stride, IntList padding, IntList dilation,
                                         bool transposed, IntList output_padding, int64_t groups,
                                         const std::vector<bool>& output_mask);

template <class Registrar>
void plan_convolution(const Registrar& kernels) {
  kernels.planned("convolution", convolution);
  kernels.planned("convolution_backward", convolution_backward);
}

// Between [N, C, H, W] and [N, C * taps, windows], with or without the N.
struct Columns {
  const Tensor* self;
  SymAxes axes;
  bool folds;  // from the columns to the image, adding up where windows overlap
  Output<SymInt> result;

  const Output<SymInt>& output() const { return result; }
};

Columns im2col(const Tensor& self, IntList kernel_size, IntList dilation, IntList padding,
               IntList stride);
Columns col2im(const Tensor& self, SymIntList output_size, IntList kernel_size, IntList dilation,
               IntList padding, IntList stride);

template <class Registrar>
void plan_columns(const Registrar& kernels) {
  kernels.planned("im2col", im2col);
  kernels.planned("col2im", col2im);
}

}  // namespace opyard::common::rules
