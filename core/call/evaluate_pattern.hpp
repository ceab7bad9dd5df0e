#pragma once

#include <opyard/plugin.h>

namespace opyard::core {

// The oy_kernel_fn that runs the Fragment in its state.
oy_error* evaluate_fragment(const oy_call* call, const oy_value* arguments, oy_value* results);

}  // namespace opyard::core
