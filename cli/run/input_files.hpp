#pragma once

#include <vector>

#include "cli/commands.hpp"
#include "program/model/program.hpp"

namespace opyard::cli {

// The inputs that the command line gives, in the program's order. On meta, the export's examples
// stand in for those that it does not give.
std::vector<core::Value> gather_inputs(const core::graph::Program& program,
                                       const RunOptions& options, Device device);

}  // namespace opyard::cli
