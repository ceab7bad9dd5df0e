// A delegate as a kernel for one operator, so that all that checks a kernel checks it too.
#pragma once

#include <memory>
#include <span>

#include "core/registry/delegate.hpp"
#include "core/registry/runtime.hpp"

namespace opyard::cli::conform {

// Whether the host would ever show a delegate this operator.
bool can_be_delegated(const core::OperatorEntry& op);

// The arguments may be on any device. False also for a call that the operator refuses.
bool takes_call(const std::shared_ptr<const core::Delegate>& delegate, Device device,
                const core::OperatorEntry& op, std::span<const oy_value> arguments);

// It has the delegate compile a graph of its one call, and declines what that does not take. For
// some calls, the tensors after the first are that graph's constants.
std::shared_ptr<const core::Kernel> kernel_for_delegate(
    const std::shared_ptr<const core::Delegate>& delegate, Device device,
    const core::OperatorEntry& op);

}  // namespace opyard::cli::conform
