// What becomes of an int that does not fit 64 bits when an operator is given it.
#pragma once

#include <vector>

#include "core/graph/graph.hpp"
#include "core/graph/number.hpp"

namespace opyard::core::graph {

// As PyTorch reads it: a float among floats, and modulo 2^64 as an operand beside integers.
oy_value wide_int_as_argument(const Number& number, const Node& call, const Argument& argument,
                              const std::vector<ValueInfo>& values);

}  // namespace opyard::core::graph
