#include "core/registry/running_device.hpp"

#include <utility>

namespace opyard::core {
namespace {

constinit thread_local const RunningDevice* innermost_device = nullptr;

}  // namespace

RunningDevice::RunningDevice(const std::shared_ptr<const DeviceSlot>& slot) noexcept
    : slot_(slot), enclosing_(std::exchange(innermost_device, this)) {}

RunningDevice::~RunningDevice() { innermost_device = enclosing_; }

const std::shared_ptr<const DeviceSlot>* RunningDevice::find(const oy_runtime* runtime,
                                                             int32_t type) {
  for (const RunningDevice* each = innermost_device; each != nullptr; each = each->enclosing_) {
    if (each->slot_->type == type && each->slot_->runtime.get() == runtime) return &each->slot_;
  }
  return nullptr;
}

}  // namespace opyard::core
