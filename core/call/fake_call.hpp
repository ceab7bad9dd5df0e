// What the general path does differently for a call in a fake mode.
#pragma once

#include <opyard/abstract.h>

#include "core/call/frame.hpp"

namespace opyard::core {

// A kernel that passes a fake call on may leave it with no sign of that but its Meta key.
inline constexpr Traits kMayBeFake = kFake | bit(kMetaSlot);

// The mode of the arguments and of the thread, or null. Throws if they have several.
oy_fake_mode* mode_of_call(const Table& table, const oy_value* arguments, Traits traits);

// Leaves a fake call no backend but Meta.
Traits fake_traits(const Table& table, Traits traits);

// Runs one candidate of a fake call in the thread's mode, or gives `declined`.
oy_error* try_fake_candidate(const Table& table, const Kernel* const* candidate, Stop stop,
                             Traits keys, Traits traits, const oy_value* arguments,
                             oy_value* results);

}  // namespace opyard::core
