// Nodes that kernels must run whole, since not even the calls inside them would be right.
#pragma once

#include <opyard/delegate.hpp>

namespace opyard::openvino {

// Why, or null.
const char* final_objection_to(const Graph& graph, const Node& node);

}  // namespace opyard::openvino
