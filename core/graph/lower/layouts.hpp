// A fused kernel may give its results other strides than its pattern does, such as channels last.
// Most operators take any strides. These functions look after the rest.
#pragma once

#include <vector>

#include "core/graph/lower/aliases.hpp"

namespace opyard::core::graph {

// By value: whether a node addresses its storage, or asks where in that it lies.
std::vector<bool> find_read_raw(const Graph& graph, const Aliases& aliases);

// Whether the export cannot say how it is laid out, since its sizes depend on data. Nothing could
// put such a value's strides back, so neither it nor what it is made from may get others.
bool has_unknown_layout(const ValueInfo& value);

// By value: whether it must be laid out as in the export. Take this before any fusion.
std::vector<bool> find_fixed_layouts(const Graph& graph, const Aliases& aliases);

// Sets Node::to_reorder wherever a fusion can have changed a fixed layout.
void keep_layouts(Graph& graph, const Aliases& aliases, const std::vector<bool>& is_fixed);

}  // namespace opyard::core::graph
