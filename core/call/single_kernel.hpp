#pragma once

#include <opyard/plugin.h>

#include <span>

#include "core/call/destination.hpp"
#include "core/registry/kernel.hpp"

namespace opyard::core {

// Calls one registered kernel, whoever wins at its key, with all the checks and conversions of a
// real call. Returns `&declined` if it does not take the call. The kernel must be callable, and be
// a fallback or one of `op`, which is defined. A composite runs for the backend of the arguments.
// Trailing defaults may be left out, and `results` has room for the schema's.
oy_error* call_only(const OperatorEntry& op, const Kernel& kernel,
                    std::span<const oy_value> arguments, oy_value* results, Offer* offer = nullptr);

}  // namespace opyard::core
