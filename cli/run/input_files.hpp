#pragma once

#include <string>
#include <vector>

#include "program/model/program.hpp"

namespace opyard::cli {

// The inputs that the command line gives, in the program's order. On meta, the export's examples
// stand in for those that it does not give. `files` are safetensors, and `words` are NAME=VALUE.
std::vector<core::Value> gather_inputs(const core::graph::Program& program,
                                       const std::vector<std::string>& files,
                                       std::vector<std::string> words, Device device);

}  // namespace opyard::cli
