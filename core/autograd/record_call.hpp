// Calls of an operator that has a backward.
#pragma once

#include <opyard/custom_op.h>

#include <string_view>

#include "core/registry/formula.hpp"

namespace opyard::core {

// The private side of oy_autograd_call.
struct AutogradCall : oy_autograd_call {
  bool is_backward;
};

// The Autograd kernel of an operator that has a backward.
oy_error* record_call(const oy_call* call, const oy_value* arguments, oy_value* results);

// The entry of oy_autograd_api.
void return_gradient(const oy_autograd_call* call, std::string_view argument,
                     const oy_value& given);

}  // namespace opyard::core
