// Computes a lowered program's constants.
#pragma once

#include <vector>

#include "core/registry/runtime.hpp"
#include "program/model/program.hpp"
#include "program/run/unpacking.hpp"

namespace opyard::core::graph {

// Runs Program::constants on the weights, which are on the device, and gives those of its results
// that the body uses. A fusion whose constants fail gives way to the nodes that it replaced.
// It lets go of each weight after its last use.
std::vector<Weight> compute_constants(Runtime& runtime, Device device, Program& program,
                                      std::vector<Weight> weights, Unpacking& unpacking);

}  // namespace opyard::core::graph
