// The parts that delegates have taken of a program, and the nodes that they have not.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/support/json.hpp"
#include "core/support/partition_report.hpp"

namespace opyard::cli {

// A sentence for each part, and one for each operator and reason among the nodes left out.
std::vector<std::string> describe_partitions(std::span<const core::PartSummary> parts,
                                             std::span<const core::LeftOut> left_out);

// Sets "partitions" and "left_out".
void add_partitions(core::Json& report, std::span<const core::PartSummary> parts,
                    std::span<const core::LeftOut> left_out);

}  // namespace opyard::cli
