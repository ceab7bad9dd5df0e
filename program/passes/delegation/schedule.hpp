// Puts a block's nodes in an order in which those that a delegate takes stand together.
#pragma once

#include <span>
#include <vector>

#include "program/passes/delegation/offers.hpp"

namespace opyard::core::graph {

// One node that the host runs, or the nodes of one part. They go by their positions, in order.
struct Stage {
  bool is_part = false;
  std::vector<size_t> nodes;
};

// The host and the delegate take turns, and each does all that is ready. That gives the fewest
// parts, and none that depends on itself. A read stays on its side of each write, and calls with
// effects keep their order. A floating node is in each stage that needs it, or in none.
std::vector<Stage> schedule(const Delegation& delegation, const Block& block,
                            std::span<const Decision> decisions);

}  // namespace opyard::core::graph
