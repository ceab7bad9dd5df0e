// A kernel that runs at an Autograd key or above has the gradient of the operators that it calls.
// That is wrong for a result into which it has put values of its own making, if those come from
// the elements of a tensor that requires grad. So such a result gets a history that says so.
#pragma once

#include <opyard/plugin.h>

#include <functional>

#include "core/registry/table.hpp"

namespace opyard::core {

// For a call whose keys hold the Autograd key.
bool must_be_traced(const Table& table, const Kernel& kernel, const oy_value* arguments);

// `run` runs the kernel, and checks its results.
oy_error* run_traced(const Table& table, const Kernel& kernel, Traits keys,
                     const oy_value* arguments, oy_value* results,
                     const std::function<oy_error*()>& run);

}  // namespace opyard::core
