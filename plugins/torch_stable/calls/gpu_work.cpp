#include "torch_stable/calls/gpu_work.hpp"

#include <opyard/device.h>

#include <utility>

namespace opyard::torch_stable {

void* GpuWork::runtime_stream(int32_t gpu) const {
  void* stream = nullptr;
  check(runtime_.host()->devices->stream_native(runtime_.get(), {OY_DEVICE_CUDA, gpu}, &stream));
  return stream;
}

void*& GpuWork::stream_on(int32_t gpu) {
  if (!CurrentGpu::is_chosen()) select(gpu);
  if (!streams_.contains(gpu)) order_streams(gpu, runtime_stream(gpu), default_cuda_stream());
  return streams_.try_emplace(gpu, default_cuda_stream()).first->second;
}

void GpuWork::pass_to_runtime() {
  for (const auto& [gpu, stream] : streams_) {
    if (stream != default_cuda_stream()) order_streams(gpu, stream, runtime_stream(gpu));
    order_streams(gpu, default_cuda_stream(), runtime_stream(gpu));
  }
  // A tensor's deleter may delete more handles.
  std::exchange(kept_, {}).clear();
}

void GpuWork::pass_to_library() {
  for (const auto& [gpu, stream] : streams_) {
    if (stream != default_cuda_stream()) order_streams(gpu, runtime_stream(gpu), stream);
    order_streams(gpu, runtime_stream(gpu), default_cuda_stream());
  }
}

void GpuWork::keep_until_passed(Tensor tensor) {
  if (!streams_.empty()) kept_.push_back(std::move(tensor));
}

}  // namespace opyard::torch_stable
