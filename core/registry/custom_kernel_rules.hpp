// When a registration through oy_custom_op_api is refused. All of these need the runtime's lock.
#pragma once

#include <string>

#include "core/registry/registry.hpp"

namespace opyard::core {

// For a kernel with a role: throws if its operator is not there, or something already serves it.
void require_room_for(const Kernel& kernel, const Registry& registry, Arrival arrival);

// Why this operator cannot have this backward or save_for_backward; empty if it can.
std::string objection_to_formula(const Kernel& kernel, const Definition& definition);

// Which registration a custom operator lacks for a call at this key; empty if none would help.
std::string missing_registration(const Key& key);

}  // namespace opyard::core
