// The few operators that are not left to the frontend alone.
#pragma once

#include <optional>
#include <opyard/delegate.hpp>

#include "decoder.hpp"

namespace opyard::openvino {

// Gives the node's result, or nothing if `call` serves, which it may have changed.
std::optional<FxId> translate_by_hand(FxGraph& graph, const Node& node, FxNode& call);

struct Scatter {
  FxId result;
  FxId indices;
  FxId old_slices;  // those that it replaces
};

// For index_copy and index_put.
Scatter scatter_slices(FxGraph& graph, const Node& node, const FxNode& call);

FxId zero_for_minus_infinity(FxGraph& graph, FxId floats);

}  // namespace opyard::openvino
