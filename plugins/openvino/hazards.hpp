// Values for which OpenVINO would silently give other results than PyTorch: integers of over 24
// bits, and NaN on its way to an operator such as relu, which makes 0 of it. A run that meets one
// is declined, and kernels do it.
#pragma once

#include <opyard/delegate.hpp>
#include <string>
#include <vector>

namespace opyard::openvino {

// What the elements of a tensor must be.
enum class Demand : uint8_t {
  Nothing,
  Mask,  // finite or -inf, which only a softmax or exp will read
  Finite,
  SmallIntegers,
};

// By variable.
std::vector<Demand> find_demands(const Graph& graph);

// Whether the node's result has to be watched inside the graph.
bool may_break_demand(const Graph& graph, const Node& node, Demand demand);

// By variable: whether its elements may reach an output unchanged.
std::vector<bool> find_passed_out(const Graph& graph);

// OpenVINO makes 0 of the subnormal numbers in a constant, which shows only in a copy.
void require_no_subnormal(const Tensor& constant, const std::string& name);

// For a tensor on cpu whose elements fill one block. Throws OY_NOT_IMPLEMENTED, with the name.
void require(Demand demand, const Tensor& tensor, const std::string& name);

}  // namespace opyard::openvino
