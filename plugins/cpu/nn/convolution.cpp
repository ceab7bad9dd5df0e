#include "common/nn/convolution.hpp"

#include "common/linalg/matrix.hpp"
#include "common/strides.hpp"
#include "cpu/nn/columns.hpp"
#include "cpu/nn/direct.hpp"
#include "cpu/onednn.hpp"

namespace opyard::cpu {

// In linalg/matrix.cpp.
void compute(const Context& context, const common::rules::Product<Tensor>& plan, const Tensor& out);

namespace {

namespace rules = common::rules;

// Both count multiplications. oneDNN compiles code for each new shape.
constexpr double kConvolutionWorthOneDnn = 1 << 16U;
constexpr double kConvolutionWorthAThread = 1 << 18U;

// The three products between an image, the weights and the responses at its windows, one image of
// the batch at a time. All tensors are contiguous, and have the same image_dtype().
class ColumnProducts {
 public:
  ColumnProducts(const Context& context, const Tensor& weight, const ImageAxes& axes,
                 int64_t groups)
      : context_(context),
        axes_(axes),
        groups_(groups),
        filters_(weight.size(0) / groups),
        depth_(weight.numel() / weight.size(0)),
        windows_(volume(axes, &ImageAxis::output)),
        weights_(as_matrices(weight, 0, filters_, depth_)),
        columns_(weight.new_empty({groups, depth_, windows_}, weight.dtype())) {}

  // Each of these adds to its first argument.
  void add_responses(const Tensor& responses, const Tensor& images) const {
    for (int64_t i = 0; i < images.size(0); ++i) {
      unfold(context_, columns_, image_at(images, i), axes_);
      multiply(as_matrices(responses, i, filters_, windows_), weights_, columns_, 1);
    }
  }

  void add_images(const Tensor& images, const Tensor& responses) const {
    for (int64_t i = 0; i < images.size(0); ++i) {
      multiply(columns_, transposed(weights_), as_matrices(responses, i, filters_, windows_), 0);
      fold(context_, image_at(images, i), columns_, axes_);
    }
  }

  void add_weights(const Tensor& weight, const Tensor& images, const Tensor& responses) const {
    for (int64_t i = 0; i < images.size(0); ++i) {
      unfold(context_, columns_, image_at(images, i), axes_);
      multiply(as_matrices(weight, 0, filters_, depth_),
               as_matrices(responses, i, filters_, windows_), transposed(columns_), 1);
    }
  }

 private:
  static Tensor image_at(const Tensor& images, int64_t index) {
    const int64_t length = images.numel() / images.size(0);
    return images.as_strided({length}, {}, images.storage_offset() + index * length);
  }

  // One matrix for each group.
  Tensor as_matrices(const Tensor& tensor, int64_t index, int64_t rows, int64_t columns) const {
    return tensor.as_strided({groups_, rows, columns}, {},
                             tensor.storage_offset() + index * groups_ * rows * columns);
  }

  static Tensor transposed(const Tensor& batch) {
    return batch.as_strided({batch.size(0), batch.size(2), batch.size(1)},
                            {batch.stride(0), batch.stride(2), batch.stride(1)},
                            batch.storage_offset());
  }

  // With no addend, `beta` scales what `out` holds.
  void multiply(const Tensor& out, const Tensor& left, const Tensor& right, int beta) const {
    compute(context_, rules::Product<Tensor>{.left = &left, .right = &right, .beta = beta}, out);
  }

  const Context& context_;
  ImageAxes axes_;
  int64_t groups_;
  int64_t filters_;
  int64_t depth_;
  int64_t windows_;
  Tensor weights_;
  Tensor columns_;
};

// A convolution's arguments in the dtype that it is computed in.
struct Operands {
  Tensor input;
  Tensor weight;  // contiguous
  Tensor bias;    // likewise, or undefined
  ImageAxes axes;
  int64_t groups;
  bool transposed;
};

void convolve_by_columns(const Context& context, const Operands& given, const Tensor& out) {
  if (given.bias.defined()) {
    common::Dims<int64_t> sizes(out.sizes().size() - 1, 1);
    sizes[0] = out.size(1);
    copy_elements(context, out, given.bias.as_strided(sizes, {}, given.bias.storage_offset()));
  } else {
    fill_elements(context, out, 0);
  }
  const ColumnProducts products(context, given.weight, given.axes, given.groups);
  const Tensor input = contiguous_as(context, given.input, out.dtype());
  given.transposed ? products.add_images(out, input) : products.add_responses(out, input);
}

// False if oneDNN has no fast way, or the work is too small for it.
bool convolve_by_onednn(const Context& context, const Operands& given, const Tensor& out) {
  const double work = static_cast<double>(given.weight.numel()) *
                      static_cast<double>(out.size(0) * volume(given.axes, &ImageAxis::output));
  if (work < kConvolutionWorthOneDnn) return false;
  const Planes layout = planes_of(out, out.sizes().size() - 2);
  const Tensor input = laid_out_as(context, given.input, DType::Float32, layout);
  const double pieces = std::min<double>(work / kConvolutionWorthAThread, context.threads.count());
  return onednn::convolve({.images = out.size(0),
                           .groups = given.groups,
                           .input_channels = input.size(1),
                           .output_channels = out.size(1),
                           .axes = given.axes,
                           .transposed = given.transposed,
                           .channels_last = layout.channels != 1},
                          {input, given.weight, given.bias, out},
                          context.threads.claim(static_cast<int64_t>(pieces)));
}

// `out` has elements, and is contiguous or has its channels last.
void convolve(const Context& context, const rules::Convolution& plan, const Tensor& out) {
  const DType dtype = image_dtype(out.dtype());
  const Operands given{*plan.input,
                       contiguous_as(context, *plan.weight, dtype),
                       plan.bias != nullptr ? contiguous_as(context, *plan.bias, dtype) : Tensor(),
                       rules::plain_axes(plan.axes),
                       plan.groups,
                       plan.transposed};
  write_like(context, out, dtype, [&](const Tensor& result) {
    if (dtype == DType::Float32) {
      if (!plan.transposed && result.is_contiguous() &&
          suits_direct(given.input, given.axes, out.size(1) / plan.groups)) {
        return convolve_directly(context, result, contiguous_as(context, given.input, dtype),
                                 given.weight, given.bias, given.axes);
      }
      if (convolve_by_onednn(context, given, result)) return;
    }
    write_as(context, result, dtype,
             [&](const Tensor& contiguous) { convolve_by_columns(context, given, contiguous); });
  });
}

void find_weight_gradient(const Context& context, const rules::Convolution& plan,
                          const Tensor& grad, const Tensor& out) {
  const DType dtype = grad.dtype();
  const Tensor input = contiguous_as(context, *plan.input, dtype);
  write_as(context, out, dtype, [&](const Tensor& result) {
    fill_elements(context, result, 0);
    ColumnProducts(context, result, rules::plain_axes(plan.axes), plan.groups)
        .add_weights(result, plan.transposed ? grad : input, plan.transposed ? input : grad);
  });
}

// That is the gradient of the weight of a pointwise convolution of ones.
void find_bias_gradient(const Context& context, const Tensor& grad, const Tensor& out) {
  const int64_t pixels = grad.numel() / grad.size(0) / grad.size(1);
  const Tensor ones = grad.new_empty({grad.size(0), pixels}, grad.dtype());
  fill_elements(context, ones, 1);
  write_as(context, out, grad.dtype(), [&](const Tensor& result) {
    fill_elements(context, result, 0);
    ColumnProducts(context, result, {ImageAxis{}, ImageAxis{}, ImageAxis{pixels, pixels}}, 1)
        .add_weights(result, ones, grad);
  });
}

}  // namespace

void compute(const Context& context, const rules::Convolution& plan, const Tensor& out) {
  convolve(context, plan, out);
}

void compute(const Context& context, const rules::ConvolutionBackward& plan,
             const Tensor& for_input, const Tensor& for_weight, const Tensor& for_bias) {
  const Tensor grad = contiguous_as(context, *plan.grad, image_dtype(plan.grad->dtype()));
  if (grad.numel() == 0) {
    for (const Tensor* out : {&for_input, &for_weight, &for_bias}) fill_elements(context, *out, 0);
    return;
  }
  rules::Convolution opposite = plan.forward;
  opposite.input = &grad;
  opposite.transposed = !opposite.transposed;
  if (for_input.numel() != 0) convolve(context, opposite, for_input);
  if (for_weight.numel() != 0) find_weight_gradient(context, plan.forward, grad, for_weight);
  if (for_bias.numel() != 0) find_bias_gradient(context, grad, for_bias);
}

void register_convolution(const Registrar& kernels) { rules::plan_convolution(kernels); }

}  // namespace opyard::cpu
