// What an arena needs in order to serve an added device.
#pragma once

#include <opyard/device.h>

#include <optional>

#include "core/tensor/arena.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

// It starts no device. `slot` is null for cpu.
Packing packing_on(const DeviceSlot* slot);

// For this thread's stream there. Nothing if tensors must not come from an arena now, because each
// is to have a block of its own, or because a graph that is being captured would keep it.
std::optional<Arena::Home> arena_home_on(oy_runtime* runtime, oy_device device);

// For a tensor at the place that an arena of this stream has granted.
Lease::Held lease_in_arena(const Arena::Grant& grant, const oy_stream& stream);

}  // namespace opyard::core
