#include "program/passes/delegation/partition.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "program/passes/delegation/extraction.hpp"
#include "program/passes/delegation/schedule.hpp"

namespace opyard::core::graph {
namespace {

// The result of a write is its target. Without that second name, a part that updates state has no
// result that is an argument too.
void use_state_by_its_own_name(Delegation& work) {
  const Substitution state = [&](ValueId value) {
    return Operand::of(work.memory.state_behind(value).value_or(value));
  };
  Block& body = work.program.graph.body;
  for (Node& node : body.nodes) substitute(node, state);
  for (Operand& output : body.outputs) substitute(output, state);
}

// The values that cross from one stage to another, or leave the block.
std::unordered_set<ValueId> find_crossings(const Block& block, std::span<const Stage> stages) {
  std::unordered_set<ValueId> crossing;
  for (const Stage& stage : stages) {
    std::unordered_set<ValueId> own;
    for (const size_t node : stage.nodes) {
      for_each_use(block.nodes[node], [&](ValueId value) {
        if (!own.contains(value)) crossing.insert(value);
      });
      if (stage.is_part) for_each_result(block.nodes[node], [&](ValueId v) { own.insert(v); });
    }
  }
  for (const Operand& output : block.outputs) {
    for_each_value(output, [&](ValueId value) { crossing.insert(value); });
  }
  return crossing;
}

// Nothing needs a floating node that nothing reads. A custom operator may have effects, though.
void drop_dead_nodes(const Block& block, std::span<Decision> decisions) {
  std::unordered_set<ValueId> used;
  const auto use = [&](ValueId value) { used.insert(value); };
  for (const Operand& output : block.outputs) for_each_value(output, use);
  for (size_t i = decisions.size(); i-- > 0;) {
    const Node& node = block.nodes[i];
    Decision& decision = decisions[i];
    bool is_used = decision.role == Decision::Role::Host || decision.pure.has_value();
    for_each_result(node, [&](ValueId value) { is_used |= used.contains(value); });
    if (!is_used && (node.kind != Node::Kind::Call || node.op.starts_with("aten::"))) {
      decision.role = Decision::Role::Floating;
      continue;
    }
    if (!is_used) decision = {.reason = "nothing uses its result"};
    for_each_use(node, use);
  }
}

void partition_block(Delegation& work, Extractor& extractor, Block& block) {
  for (Node& node : block.nodes) {
    if (node.kind != Node::Kind::Cond) continue;
    for (Block& branch : node.branches) partition_block(work, extractor, branch);
  }
  std::vector<Decision> decisions = offer_nodes(work, block);
  drop_dead_nodes(block, decisions);
  const std::vector<Stage> stages = schedule(work, block, decisions);
  const std::unordered_set<ValueId> crossings = find_crossings(block, stages);
  const auto is_needed = [&](ValueId value) { return crossings.contains(value); };

  std::vector<Node> nodes;
  nodes.reserve(stages.size());
  for (const Stage& stage : stages) {
    if (stage.is_part) {
      nodes.push_back(extractor.extract(block, decisions, stage.nodes, is_needed));
      continue;
    }
    const Node& node = nodes.emplace_back(block.nodes[stage.nodes[0]]);
    const Decision& decision = decisions[stage.nodes[0]];
    if (node.kind == Node::Kind::Part) continue;
    work.program.left_out.push_back(
        {node.name, node.op, work.delegate->name, decision.reason, decision.is_refused});
  }
  block.nodes = std::move(nodes);
}

}  // namespace

void partition(Catalog& catalog, Program& program, const Constants& constants,
               const LayoutMarks& layouts, std::shared_ptr<const Delegate> delegate) {
  Delegation work{catalog, program, constants, layouts, std::move(delegate)};
  if (work.delegate->has(OY_DELEGATE_UPDATES_IN_PLACE)) use_state_by_its_own_name(work);
  Extractor extractor(work);
  partition_block(work, extractor, program.graph.body);
}

void drop_unused_constants(Program& program) {
  std::vector<bool> used = find_used(program.graph);
  std::vector<Node> kept;
  for (Node& node : std::views::reverse(program.constants.nodes)) {
    bool is_used = false;
    for_each_result(node, [&](ValueId value) { is_used |= used[value]; });
    if (!is_used) continue;
    for_each_use(node, [&](ValueId value) { used[value] = true; });
    kept.push_back(std::move(node));
  }
  program.constants.nodes.assign(std::move_iterator(kept.rbegin()),
                                 std::move_iterator(kept.rend()));
}

}  // namespace opyard::core::graph
