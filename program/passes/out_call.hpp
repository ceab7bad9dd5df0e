// Runs a functional node through a backend's own out-variant kernel.
#pragma once

#include <opyard/cxx/tensor.hpp>
#include <span>
#include <vector>

#include "core/ir/graph.hpp"
#include "core/registry/registry.hpp"

namespace opyard::core::graph {

class OutCall {
 public:
  // Needs the runtime's lock. It points into the graph, and each result of the node has an example.
  OutCall(const Registry& registry, const Graph& graph, const Node& node, Device device);

  // Takes the functional operator's arguments. False if the kernel declines.
  bool run(std::span<const oy_value> arguments, std::span<oy_value> results) const;

 private:
  std::vector<Tensor> shapes_for(std::span<const oy_value> arguments) const;

  const OperatorEntry* functional_;
  const OperatorEntry* out_;
  Device device_;
  std::vector<size_t> passed_on_;  // of the arguments
  size_t returned_ = 0;
  std::vector<const ValueInfo*> results_;
};

}  // namespace opyard::core::graph
