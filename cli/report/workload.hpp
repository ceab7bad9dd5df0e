// How a device would serve a workload, and what a run copies.
#pragma once

#include <string>

#include "core/device/driver.hpp"
#include "core/support/json.hpp"
#include "loader/plugin/inspect.hpp"

namespace opyard::cli {

std::string format_workload(const loader::WorkloadReport& workload);
// The lines below its table.
std::string summarise_workload(const loader::WorkloadReport& workload);
core::Json workload_as_json(const loader::WorkloadReport& workload);

std::string describe_copies(const core::CopyCounts& copies);
core::Json copies_as_json(const core::CopyCounts& copies);

}  // namespace opyard::cli
