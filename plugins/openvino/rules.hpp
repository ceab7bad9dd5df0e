// The calls for which OpenVINO is known to give PyTorch's results. Its frontend translates more
// operators than these, but some wrongly, so one joins the list only once `opyard conform` passes.
#pragma once

#include <opyard/delegate.hpp>
#include <string>

namespace opyard::openvino {

// What the translation must know of an operator.
enum Trait : unsigned {
  kFloats = 1U << 0U,     // it is taken with floating-point results,
  kIntegers = 1U << 1U,   // with integer ones,
  kBools = 1U << 2U,      // and with bool ones
  kPromotes = 1U << 3U,   // its tensors are first converted to one dtype
  kCompares = 1U << 4U,   // that dtype is not the result's
  kGrows = 1U << 5U,      // its integers may be larger than its arguments'
  kLosesNan = 1U << 6U,   // OpenVINO makes an ordinary number of a NaN
  kMagnifies = 1U << 7U,  // its result for a tiny argument may be far from that for 0
  kCasts = 1U << 8U,
  kMoves = 1U << 9U,        // its elements are its arguments', unchanged
  kRoundsOnce = 1U << 10U,  // in 16 bits it is as exact as PyTorch, so it is not widened
};

// Zero for an operator that is not taken.
unsigned traits_of(const Node& node);

// Whether a subnormal argument and 0 may give results that are far apart.
bool tells_tiny_from_zero(const Node& node);

// Why the node is not taken, or nothing.
std::string objection_to(const Graph& graph, const Node& node);

// The dtype in which a node with kPromotes computes.
DType promoted_dtype(const Node& node);

}  // namespace opyard::openvino
