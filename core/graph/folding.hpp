// Computes a lowered program's constants.
#pragma once

#include <vector>

#include "core/dispatch/runtime.hpp"
#include "core/graph/program.hpp"

namespace opyard::core::graph {

// Runs Program::constants on the weights, which are on the device, and gives those of its results
// that the body uses. A fusion whose constants fail gives way to the nodes that it replaced.
std::vector<Weight> compute_constants(Runtime& runtime, Device device, Program& program,
                                      std::span<const Weight> weights);

}  // namespace opyard::core::graph
