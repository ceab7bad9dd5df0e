// The device types on which this thread's kernels are running.
#pragma once

#include <memory>

#include "core/tensor/tensor.hpp"

namespace opyard::core {

// Notes a kernel's device type for as long as it lives. `slot` must outlive it.
class RunningDevice {
 public:
  explicit RunningDevice(const std::shared_ptr<const DeviceSlot>& slot) noexcept;
  RunningDevice(const RunningDevice&) = delete;
  RunningDevice& operator=(const RunningDevice&) = delete;
  ~RunningDevice();

  // The device type as the innermost kernel that this thread runs on it knows it, or null. After a
  // reload that is the old driver's, on whose stream the kernel still works.
  static const std::shared_ptr<const DeviceSlot>* find(const oy_runtime* runtime, int32_t type);

 private:
  const std::shared_ptr<const DeviceSlot>& slot_;
  const RunningDevice* enclosing_;
};

}  // namespace opyard::core
