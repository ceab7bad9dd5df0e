// Ints that do not fit 64 bits, as the arguments of a program and of an operator.
#pragma once

#include <vector>

#include "core/ir/graph.hpp"
#include "core/ir/number.hpp"

namespace opyard::core::graph {

// Whether it is the digits of an int that needs more than 64 bits, and at most 128.
bool is_wide_int(const oy_value& value);

// As PyTorch reads it: a float among floats, and modulo 2^64 as an operand beside integers.
oy_value wide_int_as_argument(const Number& number, const Node& call, const Argument& argument,
                              const std::vector<ValueInfo>& values);

}  // namespace opyard::core::graph
