// Which kernels a vendor should write next.
#pragma once

#include "cli/conform/plan.hpp"

namespace opyard::cli::conform {

// For each of the plugin's devices, the most urgent first.
std::vector<Gap> find_gaps(const Plan& plan, const Job& job);

}  // namespace opyard::cli::conform
