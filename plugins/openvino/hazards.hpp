// Values for which OpenVINO would silently give other results than PyTorch: integers of over 24
// bits, and NaN on its way to an operator such as relu, which makes 0 of it. A run that meets one
// is declined, and kernels do it.
#pragma once

#include <opyard/delegate.hpp>
#include <string>
#include <vector>

#include "ranges.hpp"

namespace opyard::openvino {

// What the elements of a tensor must be.
enum class Demand : uint8_t {
  Nothing,
  Mask,  // finite or -inf, which only a softmax or exp will read
  Finite,
  SmallIntegers,
};

// Whether a -inf in this argument stays a -inf, beside finite values or others like it.
bool keeps_mask(const Node& node, const oy_value& argument);

// What the node itself needs of a floating-point argument.
Demand own_demand(const Node& node, const oy_value& argument);

// By variable: what all that follows from it needs.
std::vector<Demand> find_demands(const Graph& graph);

bool meets(Range range, Demand demand);

// By variable: whether it would show if its subnormal numbers became 0, as those of OpenVINO's
// constants and softmaxes do.
std::vector<bool> find_read_exactly(const Graph& graph);

// These throw OY_NOT_IMPLEMENTED, with the name. The tensor is contiguous and on cpu.
void require(Demand demand, Range range, const std::string& name);
void require(Demand demand, const Tensor& tensor, const std::string& name);

}  // namespace opyard::openvino
