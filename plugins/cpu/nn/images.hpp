// What the kernels over images share.
#pragma once

#include <functional>

#include "common/nn/window_pixels.hpp"
#include "common/wrapping.hpp"
#include "cpu/cpu.hpp"

namespace opyard::cpu {

using ImageAxis = common::rules::Axis<int64_t>;
using ImageAxes = common::rules::Axes;
using common::Steps;
using common::steps_within;

// The kernels are compiled for three types, which hold the values of all others.
inline DType image_dtype(DType dtype) {
  if (dtype == DType::Float64) return dtype;
  return is_floating(dtype) ? DType::Float32 : DType::Int64;
}

// Calls `visit(T{})` for the type of image_dtype(dtype).
template <class Visit>
void with_image_type(DType dtype, const Visit& visit) {
  if (dtype == DType::Float64) return visit(double{});
  return is_floating(dtype) ? visit(float{}) : visit(int64_t{});
}

template <class T>
T* elements(const Tensor& tensor) {
  return static_cast<T*>(tensor.data());
}

inline int64_t volume(const ImageAxes& axes, int64_t ImageAxis::* member) {
  return common::times(common::times(axes[0].*member, axes[1].*member), axes[2].*member);
}

// How many items of that much work make it worth waking a thread.
inline int64_t grain_for(int64_t work) {
  return std::max<int64_t>(kGrain / std::max<int64_t>(work, 1), 1);
}

// How a dense result lies in memory: as `planes` images, whose pixels have `channels` elements.
struct Planes {
  int64_t planes;
  int64_t channels;  // 1 unless the channels are last
};

inline Planes planes_of(const Tensor& result, size_t rank) {
  const IntList outer = result.sizes().first(result.sizes().size() - rank);
  if (outer.size() == 2 && result.stride(1) == 1 && result.stride(-1) == outer[1]) {
    return {outer[0], outer[1]};
  }
  return {common::element_count(outer), 1};
}

// A copy that lies in memory as `layout` says, or `tensor` itself if it does and has that dtype.
Tensor laid_out_as(const Context& context, const Tensor& tensor, DType dtype, Planes layout);

// Calls `write(result)` with a tensor of that dtype, laid out like `out`, where its values end up.
template <class Write>
void write_like(const Context& context, const Tensor& out, DType dtype, const Write& write) {
  const Tensor result =
      out.dtype() == dtype ? out : out.new_empty(out.sizes(), dtype, out.strides());
  write(result);
  if (out.dtype() != dtype) copy_elements(context, out, result);
}

// An input, its result, and perhaps indices that lie as the result does.
struct ImageBatch {
  Tensor input;
  Tensor out;
  Tensor indices;
};

// Calls `work` on the batch, or on a few of its images or channels at a time if it is large and
// will be copied to a wider dtype. An image has `rank` dimensions after its channels.
void in_small_batches(const ImageBatch& batch, size_t rank,
                      const std::function<void(const ImageBatch&)>& work);

}  // namespace opyard::cpu
