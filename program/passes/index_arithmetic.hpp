// Tells the index and mask arithmetic of a program, and which of it an added device cannot do.
#pragma once

#include "program/passes/catalog.hpp"

namespace opyard::core::graph {

inline bool is_index_or_mask(const ValueInfo& value) {
  return value.tag == OY_TAG_TENSOR && !is_floating(value.dtype);
}

// Whether the call takes or gives such a tensor.
bool is_index_arithmetic(const Graph& graph, const Node& call);

// Whether the call only looks at its argument in another way, but for a copy that strides may
// force.
bool is_view(Catalog& catalog, const Graph& graph, const Node& call);

// For a normalized call, going by what kernels declare.
bool passes_through_host(Catalog& catalog, const Graph& graph, const Node& call);

}  // namespace opyard::core::graph
