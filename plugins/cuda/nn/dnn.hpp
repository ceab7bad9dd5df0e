// Convolutions by cuDNN, which is optional both when the plugin is built and when it runs.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <opyard/cxx/tensor.hpp>

#include "common/nn/window.hpp"
#include "cuda/runtime.hpp"

namespace opyard::cuda {

// Without a bias, and not transposed. The three are dense, and have their channels in one place.
struct DenseConvolution {
  Tensor out, input, weight;
  common::rules::Axes axes;
  bool channels_last;
};

// It keeps a handle for each device, and the plan for each shape that it has met lately.
class Dnn {
 public:
  Dnn(bool is_wanted, bool allow_tf32);
  Dnn(const Dnn&) = delete;
  Dnn& operator=(const Dnn&) = delete;
  ~Dnn();

  // Loads the library, which touches no GPU.
  bool is_available() const;

  // Tensor cores read the channels of a pixel together.
  bool prefers_channels_last(DType dtype) const {
    return (element_size(dtype) == 2 || (allow_tf32_ && dtype == DType::Float32)) && is_available();
  }

  // Enqueues one engine's work, on tensors that are laid out as the job's.
  using Engine = std::function<void(const DenseConvolution&)>;
  using Trial = std::function<bool(const Engine&)>;

  // Gives false if no engine is exact, is repeatable and passes the trial, which is held only for
  // a new shape.
  [[nodiscard]] bool convolve(const Queue& queue, const DenseConvolution& job,
                              const Trial& trial) const;

 private:
  class OnDevice;

  bool is_wanted_;
  bool allow_tf32_;
  mutable std::mutex mutex_;  // a handle has one stream at a time
  mutable std::map<int, std::unique_ptr<OnDevice>> devices_;
};

}  // namespace opyard::cuda
