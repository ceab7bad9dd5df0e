// Makes the node that takes the place of a match.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "program/passes/constants.hpp"
#include "program/passes/fusions.hpp"
#include "program/passes/matcher.hpp"

namespace opyard::core::graph {

class Rewriter {
 public:
  Rewriter(Catalog& catalog, Graph& graph, Constants& constants)
      : catalog_(catalog), graph_(graph), constants_(constants) {}

  // `replaced` are the match's nodes in their order. Throws an Error that says why not, and then
  // has changed nothing.
  Node rewrite(const Fusion& fusion, const Match& match, std::vector<Node> replaced);

 private:
  Node fused_call(const Fusion& fusion, const Match& match, std::span<const Node> replaced);
  std::vector<Node> replacement_for(const Fusion& fusion, const Graph& replacement,
                                    const Node& call);
  // Gives the plugin that takes the work, if any had to be judged.
  std::string require_right(const Fusion& fusion, std::span<const Node> calls,
                            std::span<const Node> replaced);
  void require_no_decline(std::span<const Node> calls);
  std::vector<Node> without_constants(std::vector<Node> calls, size_t first_inner_value);

  Catalog& catalog_;
  Graph& graph_;
  Constants& constants_;
};

}  // namespace opyard::core::graph
