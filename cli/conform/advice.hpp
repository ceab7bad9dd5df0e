// Which kernels a vendor should write next.
#pragma once

#include "cli/conform/plan.hpp"

namespace opyard::cli::conform {

// For each of the plugin's devices, the most urgent first. `workload` is the path of an exported
// model, or empty.
std::vector<Gap> find_gaps(const Plan& plan, const std::string& workload);

}  // namespace opyard::cli::conform
