// The built-in fallbacks of the Autograd keys, for an operator that has no kernel there.
#pragma once

#include <opyard/autograd.h>

namespace opyard::core {

struct Table;

// The mode that holds for this operator.
oy_autograd_fallback fallback_mode_of(const Table& table);

// Stands before the CompositeImplicitAutograd kernels, and declines to them if a gradient is
// needed. A backend's own kernel for a composite operator then does not cost the gradient.
oy_error* decompose_for_gradients(const oy_call* call, const oy_value* arguments,
                                  oy_value* results);

// Does what the runtime's oy_autograd_fallback says.
oy_error* autograd_fallback(const oy_call* call, const oy_value* arguments, oy_value* results);

}  // namespace opyard::core
