// A backward gives gradients to its operator's arguments alone. If the kernel also used a tensor
// that requires grad, such as a weight that it has captured, that gradient would be lost.
#pragma once

#include <opyard/plugin.h>

#include <functional>
#include <span>

#include "core/call/kernel_watch.hpp"

namespace opyard::core {

// Refuses such a use by the kernel that a recorded call goes on to.
class SealedKernel final : public KernelWatch {
 public:
  SealedKernel(const oy_operator& op, std::span<const oy_value> arguments)
      : KernelWatch(op.runtime), op_(op), arguments_(arguments) {}

  oy_error* on_call(const WatchedCall& call, const std::function<oy_error*()>& run) override;
  void on_read(const oy_tensor* tensor) override;

 private:
  const oy_operator& op_;
  std::span<const oy_value> arguments_;
  bool has_own_graph_ = false;  // the kernel has turned recording on, and may have leaves
};

}  // namespace opyard::core
