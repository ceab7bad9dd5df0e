// Pooling, resizing, im2col and col2im.
#include "cuda/nn/images.hpp"

#include <limits>

#include "common/nn/convolution.hpp"
#include "common/nn/pooling.hpp"
#include "common/nn/resampling.hpp"

namespace opyard::cuda {
namespace {

namespace rules = common::rules;
using rules::Pool;
using rules::Pooling;

// Sizes or strides, for [N, C, D, H, W].
std::array<int64_t, 5> in_five_dims(IntList values, size_t rank, int64_t absent) {
  std::array<int64_t, 5> all{};
  all.fill(absent);
  std::ranges::copy_backward(values.first(values.size() - rank), all.begin() + 2);
  std::ranges::copy_backward(values.last(rank), all.end());
  return all;
}

kernels::Images images_of(const Tensor& tensor, size_t rank) {
  const auto [image, channel, z, y, x] = in_five_dims(tensor.strides(), rank, 0);
  return {array_of(tensor), image, channel, {z, y, x}};
}

Scalar lowest_of(DType dtype) {
  return common::with_element_type(dtype, []<class T>(T) -> Scalar {
    if constexpr (std::is_integral_v<T>) {
      return std::numeric_limits<T>::lowest();
    } else {
      return -std::numeric_limits<double>::infinity();
    }
  });
}

// `indices` is null if they are not wanted.
void pool(const Queue& queue, const Pooling& plan, const Tensor& out, int64_t* indices) {
  const rules::Axes axes = rules::plain_axes(plan.axes);
  common::check_windows_fit(axes, plan.is_adaptive, plan.counts_padding);
  const kernels::Pool job{sliding_over(*plan.self, plan.rank, axes, out), plan.is_adaptive};
  if (plan.pool == Pool::Max) {
    return kernels::pool_maxima(queue, job, indices, lowest_of(out.dtype()));
  }
  kernels::pool_averages(queue, job, plan.counts_padding, plan.divisor.value_or(0));
}

}  // namespace

kernels::Grid grid_of(const Tensor& out, size_t rank) {
  const auto [images, channels, z, y, x] = in_five_dims(out.sizes(), rank, 1);
  return {images, channels, {z, y, x}, !out.is_contiguous()};
}

kernels::Sliding sliding_over(const Tensor& in, size_t rank, const rules::Axes& axes,
                              const Tensor& out) {
  return {array_of(out), grid_of(out, rank), images_of(in, rank), {axes[0], axes[1], axes[2]}};
}

void unfold(const Queue& queue, const Tensor& columns, const Tensor& images, size_t rank,
            const rules::Axes& axes) {
  const auto sizes = in_five_dims(images.sizes(), rank, 1);
  const kernels::Grid windows{
      sizes[0], sizes[1], {axes[0].output, axes[1].output, axes[2].output}, false};
  kernels::unfold(
      queue, {array_of(columns), windows, images_of(images, rank), {axes[0], axes[1], axes[2]}});
}

void overlay(const Queue& queue, const Tensor& images, const Tensor& columns, size_t rank,
             const rules::Axes& axes, const kernels::Array& bias) {
  kernels::overlay(queue, {array_of(images),
                           grid_of(images, rank),
                           array_of(columns),
                           bias,
                           {axes[0], axes[1], axes[2]}});
}

void compute(const Context& /*context*/, const Queue& queue, const rules::Columns& plan,
             const Tensor& out) {
  const rules::Axes axes = rules::plain_axes(plan.axes);
  if (!plan.folds) return unfold(queue, out, *plan.self, 2, axes);
  overlay(queue, out, contiguous_as(queue, *plan.self, out.dtype()), 2, axes, {});
}

void compute(const Context& /*context*/, const Queue& queue, const Pooling& plan,
             const Tensor& out) {
  pool(queue, plan, out, nullptr);
}

void compute(const Context& /*context*/, const Queue& queue, const rules::PoolingWithIndices& plan,
             const Tensor& values, const Tensor& indices) {
  if (values.numel() != 0) pool(queue, plan.pooling, values, static_cast<int64_t*>(indices.data()));
}

void compute(const Context& /*context*/, const Queue& queue, const rules::Resizing& plan,
             const Tensor& out) {
  const auto axes = common::resized_axes(plan);
  kernels::resize(queue, {array_of(out),
                          grid_of(out, plan.rank),
                          images_of(*plan.self, plan.rank),
                          {axes[0], axes[1], axes[2]}});
}

void register_images(const Registrar& kernels) {
  rules::plan_columns(kernels);
  rules::plan_pooling(kernels);
  rules::plan_resampling(kernels);
}

}  // namespace opyard::cuda
