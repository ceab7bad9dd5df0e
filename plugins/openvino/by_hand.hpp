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

// Those rows of `result` where `mask` is all -inf, or all false.
FxId fill_closed_rows(FxGraph& graph, FxId result, FxId mask, int64_t dim, float value);

// OpenVINO's own gives 0 for those, which a logarithm or a quotient would show.
FxId softmax_with_subnormals(FxGraph& graph, FxId scores, int64_t dim);

FxId zero_for_minus_infinity(FxGraph& graph, FxId floats);

}  // namespace opyard::openvino
