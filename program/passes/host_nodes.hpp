// Chooses the nodes of a program on an added device that run on the CPU.
#pragma once

#include <vector>

#include "program/passes/aliases.hpp"

namespace opyard::core::graph {

// By position in the body. They are the index and mask arithmetic that the device cannot do, all
// that it is computed from, and whatever else leaves fewer results to upload. They read only
// integer and boolean inputs, each other's results, and the constants that `can_be_on_host` marks,
// so nothing is ever downloaded for them.
std::vector<bool> choose_host_nodes(Catalog& catalog, const Program& program,
                                    const Aliases& aliases, std::vector<bool> can_be_on_host);

}  // namespace opyard::core::graph
