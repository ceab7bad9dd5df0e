// Asks what a call would give, without making it.
#pragma once

#include <span>
#include <vector>

#include "core/ir/graph.hpp"
#include "core/registry/operator_entry.hpp"

namespace opyard::core::graph {

// Calls the operator with meta tensors in place of all but wrapped numbers.
std::vector<Value> call_on_meta(const OperatorEntry& op, std::span<const oy_value> arguments,
                                size_t result_count);

// What the operand was in the export, on meta. Throws for a tensor that has no example.
Value example_of(const Graph& graph, const Operand& operand);

}  // namespace opyard::core::graph
