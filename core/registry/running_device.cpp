#include "core/registry/running_device.hpp"

#include "core/registry/runtime.hpp"
#include "core/registry/table.hpp"

namespace opyard::core {
namespace {

const std::shared_ptr<const DeviceSlot>* device_if_of_type(DeviceKernel kernel, int32_t type) {
  if (kernel.table == nullptr) return nullptr;
  for (const std::shared_ptr<const DeviceSlot>& slot : kernel.table->layout->devices) {
    if (slot->type == type && bit(slot->slot) == kernel.key) return &slot;
  }
  return nullptr;
}

}  // namespace

const std::shared_ptr<const DeviceSlot>* RunningDevice::find(oy_runtime* runtime, int32_t type) {
  const ThreadState& thread = Runtime::from(runtime).this_thread();
  for (const RunningDevice* each = thread.running; each != nullptr; each = each->enclosing_) {
    if (const auto* slot = device_if_of_type(each->kernel_, type)) return slot;
  }
  return device_if_of_type(thread.outermost_kernel, type);
}

}  // namespace opyard::core
