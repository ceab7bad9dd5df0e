#pragma once

#include <string>

#include "loader/plugin/inspect.hpp"

namespace opyard::cli {

// A table, and a line that sums it up.
std::string format_workload(const loader::WorkloadReport& workload);

}  // namespace opyard::cli
