#include "core/device/lanes.hpp"

#include <atomic>

#include "core/device/backend.hpp"
#include "core/device/capture.hpp"
#include "core/device/failures.hpp"
#include "core/device/memory.hpp"
#include "core/registry/keys.hpp"
#include "core/registry/running_device.hpp"

namespace opyard::core {

bool open_lane(ThreadState& thread, const std::shared_ptr<const DeviceSlot>& slot,
               int32_t index) noexcept {
  static constinit std::atomic<uint64_t> last_ticket{0};
  if (slot->backend == nullptr || DeviceGraph::in_capture() != nullptr) return false;
  const oy_stream* stream = nullptr;
  uint64_t known_failures = 0;
  try {
    const auto* outer = RunningDevice::find(slot->runtime.get(), slot->type);
    if (outer != nullptr && *outer != slot) return false;
    stream = &current_stream(*slot, slot->backend->device(index));
    known_failures = note_work(*slot, *stream);
  } catch (...) {
    return false;  // the general path meets the error again, and reports it
  }
  Lane& lane = thread.lane;
  if (lane.slot != slot.get() || lane.stream != stream) {
    lane = {.ticket = last_ticket.fetch_add(1, std::memory_order_relaxed) + 1,
            .native_stream = stream->native,
            .other_dtypes = slot->other_dtypes,
            .index = index,
            .entry = static_cast<size_t>(slot_entry(slot->slot)),
            .stream = stream,
            .slot = slot.get(),
            .reserved = slot};
  }
  lane.known_failures = known_failures;
  lane.key = bit(slot->slot);
  return true;
}

void admit_to_lane(const Lane& lane, const oy_tensor* tensor) {
  note_use(tensor, *lane.stream);
  Storage& storage = TensorObject::from(tensor).shared_storage();
  // Threads that share weights must not take the ticket from each other in every call.
  const bool is_own =
      storage.lease != nullptr && !storage.lease->is_shared.load(std::memory_order_relaxed);
  if (is_own || has_ticket(tensor, 0)) storage.ticket.store(lane.ticket, std::memory_order_relaxed);
}

}  // namespace opyard::core
