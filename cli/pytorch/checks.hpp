// Finds what is wrong or surprising in the packages' registrations.
#pragma once

#include <string_view>
#include <vector>

#include "cli/pytorch/observation.hpp"
#include "core/support/finding.hpp"

namespace opyard::cli::pytorch {

// The imports and the libraries that failed.
std::vector<core::Finding> find_failures(const Observation& seen);

// Dangling impls, overrides, and missing kernels.
std::vector<core::Finding> check_operators(const Observation& seen);

// What usually mends a finding of this kind in PyTorch.
std::string_view advice_for(core::FindingKind kind);

}  // namespace opyard::cli::pytorch
