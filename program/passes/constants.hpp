// Constant folding: the nodes that need no input move to Program::constants, to run once at load.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "program/passes/aliases.hpp"

namespace opyard::core::graph {

class Constants {
 public:
  // Folds the program's own nodes.
  Constants(Catalog& catalog, Program& program, const Aliases& aliases);

  bool is_constant(const Operand& operand) const;
  bool has_only_constants(const Node& node) const;

  // Takes a call that has only constants, and gives its results: those of an equal call, if there
  // has been one, so that a weight that several layers share is packed once.
  std::vector<Operand> add(Node call);

 private:
  bool is_worth_folding(const Node& node, const Aliases& aliases) const;

  Catalog& catalog_;
  Program& program_;
  std::vector<bool> is_constant_;
  std::map<std::string, size_t> known_calls_;
};

}  // namespace opyard::core::graph
