// The device types on which this thread's kernels are running.
#pragma once

#include <memory>

#include "core/registry/threads.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

// Notes a kernel's device type for as long as it lives. The thread's lane must be closed, or open
// on that type.
class RunningDevice {
 public:
  RunningDevice(ThreadState& thread, const Table& table, Traits key) noexcept
      : thread_(thread), kernel_{&table, key}, enclosing_(thread.running) {
    thread.running = this;
  }
  RunningDevice(const RunningDevice&) = delete;
  RunningDevice& operator=(const RunningDevice&) = delete;
  ~RunningDevice() { thread_.running = enclosing_; }

  // The device type as the innermost kernel that this thread runs on it knows it, or null. After a
  // reload that is the old driver's, on whose stream the kernel still works.
  static const std::shared_ptr<const DeviceSlot>* find(oy_runtime* runtime, int32_t type);

 private:
  ThreadState& thread_;
  DeviceKernel kernel_;
  const RunningDevice* enclosing_;
};

}  // namespace opyard::core
