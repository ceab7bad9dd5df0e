// A decomposed export spells out attention's softmax with masks. As one call, it needs none.
#include <algorithm>

#include "program/passes/aliases.hpp"
#include "program/passes/fusions.hpp"
#include "program/passes/matcher.hpp"
#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

constexpr const char* kWhole = "aten::_safe_softmax";
constexpr const char* kSpelledOut = R"(
  shares = aten::_softmax(scores, -1, False)
  is_seen = aten::any.dim(aten::logical_not(aten::eq.Scalar(scores, -inf)), -1, True)
  zeros = aten::full_like(shares, 0, pin_memory=False, memory_format=preserve_format)
  aten::where.self(aten::logical_not(is_seen), zeros, shares))";

// Whether only the last call's result leaves the match.
bool is_closed(const Match& match, const BlockIndex& index) {
  bool closed = true;
  for (const size_t member : std::span(match.nodes).first(match.nodes.size() - 1)) {
    for_each_result(index.block.nodes[member], [&](ValueId value) {
      for (const size_t user : index.users(value)) {
        closed &= std::ranges::count(match.nodes, user) > 0;
      }
    });
  }
  return closed;
}

void rejoin(Catalog& catalog, const Graph& graph, Block& block, const Graph& pattern,
            const Aliases& aliases) {
  for (Node& node : block.nodes) {
    for (Block& branch : node.branches) rejoin(catalog, graph, branch, pattern, aliases);
  }
  BlockIndex index(catalog, block);
  std::vector<bool> is_spare(block.nodes.size());
  for (const size_t anchor : index.calls_of(pattern.body.nodes.back().op)) {
    find_match(pattern, graph, index, anchor, [&](const Match& match) {
      const Operand scores = block.nodes[match.nodes.front()].arguments.at(0).operand;
      if (scores.kind != Operand::Kind::Computed || aliases.may_change[scores.value] ||
          !is_closed(match, index)) {
        return false;
      }
      for (const size_t member : match.nodes) {
        index.is_taken[member] = true;
        is_spare[member] = member != anchor;
      }
      Node& call = block.nodes[anchor];
      call.op = kWhole;
      call.arguments = {{"self", scores}, {"dim", Operand::of(oy_value_int(-1))}};
      catalog.normalize(graph, call);
      return true;
    });
  }
  std::vector<Node> kept;
  for (size_t i = 0; i < block.nodes.size(); ++i) {
    if (!is_spare[i]) kept.push_back(std::move(block.nodes[i]));
  }
  block.nodes = std::move(kept);
}

}  // namespace

void rejoin_safe_softmax(Catalog& catalog, Program& program) {
  if (catalog.device_has(DType::Bool) || catalog.find(kWhole) == nullptr) return;
  if (const std::optional<Graph> pattern = matchable(catalog, kSpelledOut)) {
    rejoin(catalog, program.graph, program.graph.body, *pattern, Aliases(catalog, program));
  }
}

}  // namespace opyard::core::graph
