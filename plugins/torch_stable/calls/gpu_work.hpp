// Keeps a library's work on the GPU in order with the runtime's.
//
// In PyTorch the current stream is normally CUDA's default one, and many kernels launch on that
// without asking, or mix the two. The runtime's streams do not wait for it. So a library is given
// the default stream, and the two sides wait for each other's events wherever control passes
// between them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <opyard/cxx/operator.hpp>
#include <vector>

#include "torch_stable/calls/cuda_driver.hpp"

namespace opyard::torch_stable {

// That of one call, on one thread.
class GpuWork {
 public:
  explicit GpuWork(const RuntimeRef& runtime) : runtime_(runtime) {}

  bool has_gpu() const { return current_.has_value() || !streams_.empty(); }

  // Makes a GPU the current one until the end of the call. Only before the library's code runs.
  void select(int32_t gpu) { current_.emplace(gpu); }

  // The library's current stream on a GPU, which it is about to use. That GPU becomes the
  // current one if there is none yet.
  void*& stream_on(int32_t gpu);

  void pass_to_runtime();
  void pass_to_library();

  // The runtime would reuse the tensor's memory before the library's work on it is done.
  void keep_until_passed(Tensor tensor);

 private:
  void* runtime_stream(int32_t gpu) const;

  RuntimeRef runtime_;
  std::optional<CurrentGpu> current_;
  std::map<int32_t, void*> streams_;
  std::vector<Tensor> kept_;
};

}  // namespace opyard::torch_stable
