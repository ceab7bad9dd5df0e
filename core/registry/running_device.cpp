#include "core/registry/running_device.hpp"

#include "core/registry/keys.hpp"
#include "core/registry/runtime.hpp"

namespace opyard::core {

const std::shared_ptr<const DeviceSlot>* RunningDevice::find(oy_runtime* runtime, int32_t type) {
  const ThreadState& thread = Runtime::from(runtime).this_thread();
  for (const RunningDevice* each = thread.running; each != nullptr; each = each->enclosing_) {
    for (const std::shared_ptr<const DeviceSlot>& slot : each->layout_.devices) {
      if (slot->type == type && bit(slot->slot) == each->key_) return &slot;
    }
  }
  return nullptr;
}

}  // namespace opyard::core
