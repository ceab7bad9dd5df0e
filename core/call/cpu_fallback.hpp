#pragma once

#include <opyard/plugin.h>

namespace opyard::core {

// oy_device_api.cpu_fallback.
oy_error* cpu_fallback(const oy_call* call, const oy_value* arguments, oy_value* results);

}  // namespace opyard::core
