#pragma once

#include <opyard/plugin.h>

#include <span>

#include "core/call/destination.hpp"
#include "core/registry/table.hpp"

namespace opyard::core {

// Calls one registered kernel, whoever wins at its key, with all the checks and conversions of a
// real call. Returns `&declined` if it does not take the call. The kernel must be callable, and be
// a fallback or one of `op`, which is defined. A composite runs for the backend of the arguments.
// Trailing defaults may be left out, and `results` has room for the schema's.
oy_error* call_only(const OperatorEntry& op, const Kernel& kernel,
                    std::span<const oy_value> arguments, oy_value* results, Offer* offer = nullptr);

// For a table of the caller's own. The first gives the start of a list of candidates that has only
// this kernel. The second runs a call, and gives `&declined` if such a kernel does not take it.
uint32_t add_sole_candidate(Table& table, const Kernel& kernel);
oy_error* enter_alone(const Table& table, std::span<const oy_value> arguments,
                      std::span<oy_value> results, Steering steering);

}  // namespace opyard::core
