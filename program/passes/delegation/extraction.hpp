// Makes a program of its own of the nodes that a delegate runs together.
#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "program/model/part.hpp"
#include "program/passes/delegation/offers.hpp"

namespace opyard::core::graph {

class Extractor {
 public:
  explicit Extractor(Delegation& delegation);

  // Adds a part to the program, and gives the node that calls it. `members` are positions in the
  // block, and `is_needed` says which of their results something else reads.
  Node extract(const Block& block, std::span<const Decision> decisions,
               std::span<const size_t> members, const std::function<bool(ValueId)>& is_needed);

 private:
  class Builder;

  Delegation& work_;
  std::unordered_map<ValueId, const Weight*> weights_;
  std::unordered_map<ValueId, size_t> folders_;  // the node of Program::constants that gives each
  std::unordered_map<std::string_view, size_t> name_counts_;
};

// The first `count` nodes of a part, with these values as outputs, and with no input updated.
Part first_nodes_of(const Part& part, size_t count, std::span<const ValueId> outputs);

}  // namespace opyard::core::graph
