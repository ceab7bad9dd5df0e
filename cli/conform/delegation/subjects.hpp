// The rows of a report for a plugin's delegate.
#pragma once

#include <memory>
#include <vector>

#include "cli/conform/plan.hpp"
#include "core/registry/delegate.hpp"

namespace opyard::cli::conform {

inline constexpr const char* kDelegateKey = "delegate";

// One for each operator of which it takes a sample, still without samples and references, and then
// one for the generated graphs.
std::vector<Subject> subjects_for_delegate(const Plan& plan, const Job& job,
                                           const std::shared_ptr<const core::Delegate>& delegate,
                                           Device device);

}  // namespace opyard::cli::conform
