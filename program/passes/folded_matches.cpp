#include "program/passes/folded_matches.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/support/text.hpp"
#include "program/model/part.hpp"
#include "program/passes/matcher.hpp"

namespace opyard::core::graph {

FoldedMatches::FoldedMatches(Catalog& catalog, const Program& program,
                             std::span<const Fusion> fusions) {
  const std::vector<Node>& folded = program.constants.nodes;
  std::set<std::string_view> folded_ops;
  for (const Node& node : folded) folded_ops.insert(catalog.matching_name(node.op));
  const auto may_be_hit = [&](const Fusion& fusion) {
    return std::ranges::any_of(fusion.equivalent.body.nodes,
                               [&](const Node& call) { return folded_ops.contains(call.op); });
  };
  if (std::ranges::none_of(fusions, may_be_hit)) return;

  Block whole = program.constants;
  std::ranges::copy(program.graph.body.nodes, std::back_inserter(whole.nodes));
  const BlockIndex index(catalog, whole);
  for (const Fusion& fusion : fusions) {
    if (!may_be_hit(fusion)) continue;
    for (const size_t anchor : index.calls_of(fusion.equivalent.body.nodes.back().op)) {
      find_match(fusion.equivalent, program.graph, index, anchor, [&](const Match& match) {
        const size_t first = std::ranges::min(match.nodes);
        if (first >= folded.size()) return false;
        misses_.push_back({fusion.op, whole.nodes[anchor].name, folded[first].name});
        return true;
      });
    }
  }
}

void FoldedMatches::add_remarks(Program& program) const {
  if (misses_.empty()) return;
  std::set<std::pair<std::string_view, std::string_view>> fused;  // an operator, and a node
  for (const Node& node : program.graph.body.nodes) {
    if (node.kind != Node::Kind::Fused) continue;
    for (const Node& replaced : node.branches[1].nodes) fused.emplace(node.op, replaced.name);
  }
  std::set<std::string_view> delegated;
  for (const std::shared_ptr<Part>& part : program.parts) {
    for (const Node& node : part->program.graph.body.nodes) delegated.insert(node.name);
  }
  std::map<std::string_view, std::pair<const Miss*, std::set<std::string_view>>> by_operator;
  for (const Miss& miss : misses_) {
    if (fused.contains({miss.op, miss.anchor}) || delegated.contains(miss.anchor)) continue;
    by_operator.try_emplace(miss.op, &miss, std::set<std::string_view>())
        .first->second.second.insert(miss.anchor);
  }
  for (const auto& [op, found] : by_operator) {
    const auto& [miss, anchors] = found;
    const std::string others =
        anchors.size() > 1 ? fmt::format(" Nor at {}.", count_of(anchors.size() - 1, "other node"))
                           : "";
    program.remarks.push_back(fmt::format(
        "{} is not used at \"{}\": \"{}\" depends on no input, so it was folded into a constant. "
        "Bind a pattern that takes that constant as an argument.{}",
        op, miss->anchor, miss->folded, others));
  }
}

}  // namespace opyard::core::graph
