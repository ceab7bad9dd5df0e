// Convolutions by cuDNN, or else as cuBLAS's products between the weights and an image's windows,
// laid out as columns.
#include "cuda/nn/convolution.hpp"

#include <cmath>

#include "common/dtypes.hpp"
#include "common/strides.hpp"
#include "cuda/linalg/matrix.hpp"
#include "cuda/nn/images.hpp"

namespace opyard::cuda {

namespace rules = common::rules;

namespace {

// Of columns at a time, unless one image needs more.
constexpr int64_t kMostScratchBytes = int64_t{32} << 20U;

// A filter has `depth` weights, and a group has `filters` of them.
class Convolver {
 public:
  Convolver(const Context& context, const Queue& queue, const rules::Convolution& plan)
      : context_(context),
        queue_(queue),
        plan_(plan),
        axes_(rules::plain_axes(plan.axes)),
        rank_(plan.input->sizes().size() - 2),
        bias_(queue, plan.bias),
        groups_(plan.groups),
        filters_(plan.weight->size(0) / groups_),
        depth_(plan.weight->numel() / plan.weight->size(0)),
        windows_(axes_[0].output * axes_[1].output * axes_[2].output) {}

  void forward(const Tensor& out) const {
    const Tensor& input = *plan_.input;
    const Tensor weight = contiguous_as(queue_, *plan_.weight, out.dtype());
    if (groups_ > 1 && groups_ == input.size(1)) {
      // Its matrices would be too thin for cuBLAS.
      return kernels::convolve_depthwise(queue_, sliding_over(input, rank_, axes_, out),
                                         array_of(weight), bias_.array(), filters_);
    }
    const Tensor weights = view_of(weight, {groups_, filters_, depth_});
    write_contiguous(queue_, out, [&](const Tensor& result) {
      if (plan_.bias != nullptr) {
        copy_elements(queue_, view_of(result, {out.size(0), out.size(1), windows_}),
                      view_of(bias_.tensor, {out.size(1), 1}));
      }
      const bool adds = plan_.bias != nullptr;
      if (is_pointwise() && input.is_contiguous()) return multiply(result, weights, input, adds);
      in_parts(out.dtype(), [&](int64_t first, int64_t count, const Tensor& columns) {
        unfold(queue_, columns, part_of(input, first, count), rank_, axes_);
        multiply(part_of(result, first, count), weights, columns, adds);
      });
    });
  }

  // The columns are partial sums, and so are not rounded to 16 bits.
  void transposed(const Tensor& out) const {
    const DType dtype = common::arithmetic_dtype(out.dtype());
    const Tensor input = contiguous_as(queue_, *plan_.input, dtype);
    const Tensor weights = view_of(contiguous_as(queue_, *plan_.weight, dtype),
                                   {groups_, depth_, filters_}, {filters_ * depth_, 1, depth_});
    in_parts(dtype, [&](int64_t first, int64_t count, const Tensor& columns) {
      multiply(columns, weights, part_of(input, first, count), false);
      overlay(queue_, part_of(out, first, count), columns, rank_, axes_, bias_.array());
    });
  }

 private:
  // Then an image is its own columns.
  bool is_pointwise() const {
    return std::ranges::all_of(axes_, [](const kernels::ImageAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0;
    });
  }

  // Calls `work(first, count, columns)` for parts of the batch, with room for their columns.
  template <class Work>
  void in_parts(DType dtype, const Work& work) const {
    const int64_t images = plan_.input->size(0);
    const int64_t per_image = common::times(groups_ * depth_, windows_);
    const int64_t fitting =
        kMostScratchBytes / static_cast<int64_t>(element_size(dtype)) / per_image;
    const int64_t most = std::clamp<int64_t>(fitting, 1, images);
    const Tensor columns = plan_.input->new_empty({most, per_image}, dtype);
    for (int64_t first = 0; first < images; first += most) {
      const int64_t count = std::min(most, images - first);
      work(first, count, part_of(columns, 0, count));
    }
  }

  // Sets `out` to weights @ in, or adds that, for each image and group. cuBLAS takes a batch along
  // one dimension: the images if they all have the same matrix, or else the groups of one.
  void multiply(const Tensor& out, const Tensor& weights, const Tensor& in, bool adds) const {
    const int64_t images = out.size(0);
    const int64_t rows = weights.size(1);
    const int64_t inner = weights.size(2);
    const int64_t batch = groups_ == 1 ? images : groups_;
    const Tensor left =
        view_of(weights, {batch, rows, inner},
                {groups_ == 1 ? 0 : weights.stride(0), weights.stride(1), weights.stride(2)});
    const Tensor rights = view_of(in, {images * groups_, inner, windows_});
    const Tensor outs = view_of(out, {images * groups_, rows, windows_});
    for (int64_t first = 0; first < images * groups_; first += batch) {
      const Tensor result = part_of(outs, first, batch);
      cuda::multiply(context_, queue_, result,
                     {.left = left,
                      .right = part_of(rights, first, batch),
                      .addend = adds ? result : Tensor()});
    }
  }

  const Context& context_;
  const Queue& queue_;
  const rules::Convolution& plan_;
  rules::Axes axes_;
  size_t rank_;
  Parameter bias_;
  int64_t groups_;
  int64_t filters_;
  int64_t depth_;
  int64_t windows_;
};

// Some float16 engines of cuDNN 9.19 give 0 where a sum is -inf, as after an overflow. Nothing that
// they say of themselves shows it, so each is tried. It overwrites the job's result.
bool keeps_minus_infinity(const Queue& queue, const DenseConvolution& job,
                          const Dnn::Engine& engine) {
  const auto filled_like = [&](const Tensor& tensor, double value) {
    Tensor filled = tensor.new_empty(tensor.sizes(), tensor.dtype(), tensor.strides());
    fill_elements(queue, filled, value);
    return filled;
  };
  const Tensor& out = job.out;
  engine({out, filled_like(job.input, -HUGE_VAL), filled_like(job.weight, 1), job.axes,
          job.channels_last});
  int64_t middle = 0;  // a window at the edge may hold nothing but padding
  for (int64_t dim = 2; dim < out.dim(); ++dim) middle += out.size(dim) / 2 * out.stride(dim);
  const size_t bytes = element_size(out.dtype());
  alignas(double) std::byte sum[sizeof(double)];
  queue.copy(sum, static_cast<const std::byte*>(out.data()) + middle * bytes, bytes,
             cudaMemcpyDeviceToHost);
  check(cudaStreamSynchronize(queue.stream()), "try an engine of cuDNN");
  return number_at(sum, out.dtype()).to<double>() == -HUGE_VAL;
}

bool convolve_by_cudnn(const Context& context, const Queue& queue, const rules::Convolution& plan,
                       const Tensor& out) {
  const bool channels_last = !out.is_contiguous();
  const bool is_depthwise = plan.groups > 1 && plan.groups == plan.input->size(1);
  // cuDNN's depthwise kernels are for channels that lie together.
  if (plan.transposed || (is_depthwise && !channels_last) || !context.dnn.is_available()) {
    return false;
  }
  const rules::Axes axes = rules::plain_axes(plan.axes);
  // cuDNN takes these in 64 bits, but does not promise to keep more than 32.
  const auto is_huge = [](const kernels::ImageAxis& axis) {
    return std::max({axis.stride, axis.padding, axis.dilation}) > INT32_MAX;
  };
  if (std::ranges::any_of(axes, is_huge)) return false;
  const DenseConvolution job{out, densely(queue, *plan.input, channels_last),
                             densely(queue, *plan.weight, channels_last), axes, channels_last};
  const auto trial = [&](const Dnn::Engine& engine) {
    return keeps_minus_infinity(queue, job, engine);
  };
  if (!context.dnn.convolve(queue, job, trial)) return false;
  if (plan.bias != nullptr) {
    common::Dims<int64_t> sizes(out.dim() - 1, 1);
    sizes[0] = out.size(1);
    const common::Dims<int64_t> strides(sizes.size(), plan.bias->stride(0));
    add_to_elements(context, queue, out, view_of(*plan.bias, sizes.span(), strides.span()));
  }
  return true;
}

}  // namespace

Tensor densely(const Queue& queue, const Tensor& images, bool channels_last) {
  const common::Order order = channels_last ? common::channels_last_order(images.dim())
                                            : common::row_major_order(images.dim());
  if (common::is_dense_in_order(images, order)) return images;
  Tensor copy = images.new_empty(images.sizes(), images.dtype(),
                                 common::dense_strides(images.sizes(), order).span());
  copy_elements(queue, copy, images);
  return copy;
}

void compute(const Context& context, const Queue& queue, const rules::Convolution& plan,
             const Tensor& out) {
  if (convolve_by_cudnn(context, queue, plan, out)) return;
  const Convolver convolver(context, queue, plan);
  plan.transposed ? convolver.transposed(out) : convolver.forward(out);
}

void register_convolution(const Registrar& kernels) { rules::plan_convolution(kernels); }

}  // namespace opyard::cuda
