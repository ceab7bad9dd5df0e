// Opens a thread's lane, and gives storages its ticket. core/registry/lane.hpp says what they mean.
#pragma once

#include <cstdint>
#include <memory>

#include "core/registry/threads.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

// Comes before a kernel's work on that device, which it starts if need be. False if the lane's
// promises cannot be kept there, or the device cannot be used.
bool open_lane(ThreadState& thread, const std::shared_ptr<const DeviceSlot>& slot,
               int32_t index) noexcept;

inline bool has_ticket(const oy_tensor* tensor, uint64_t ticket) {
  const Storage& storage = TensorObject::from(tensor).shared_storage();
  return storage.ticket.load(std::memory_order_relaxed) == ticket;
}

// note_use() for a tensor on the device of an open lane. Later calls can then do without it.
void admit_to_lane(const Lane& lane, const oy_tensor* tensor);

}  // namespace opyard::core
