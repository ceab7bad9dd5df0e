#include "program/passes/delegation/written_memory.hpp"

#include <map>
#include <numeric>

#include "program/passes/layouts.hpp"

namespace opyard::core::graph {

WrittenMemory::WrittenMemory(Catalog& catalog, const Program& program, const Aliases& aliases)
    : heads_(program.graph.values.size()), is_whole_(heads_.size()) {
  join_sharers(program, aliases);
  const std::vector<Node>& nodes = program.graph.body.nodes;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for_each_write(catalog, nodes[i],
                   [&](ValueId value) { groups_[heads_[value]].last_write = i; });
  }
  find_plain_state(catalog, program);
}

void WrittenMemory::join_sharers(const Program& program, const Aliases& aliases) {
  std::iota(heads_.begin(), heads_.end(), 0);
  const auto head_of = [&](ValueId value) {
    while (heads_[value] != value) value = heads_[value] = heads_[heads_[value]];
    return value;
  };
  const auto join = [&](ValueId a, ValueId b) { heads_[head_of(a)] = head_of(b); };
  for (ValueId value = 0; value < heads_.size(); ++value) {
    for (const ValueId base : aliases.bases(value)) join(value, base);
  }
  std::map<const oy_storage*, ValueId> storages;
  for (const Weight& weight : program.weights) {
    join(weight.value,
         storages.try_emplace(weight.tensor.get()->storage, weight.value).first->second);
  }
  // A caller may pass one tensor for several inputs.
  std::optional<ValueId> first_input;
  for (const Input& input : program.inputs) {
    for_each_value(input.operand, [&](ValueId value) {
      if (program.graph.values[value].tag != OY_TAG_TENSOR) return;
      if (!first_input) first_input = value;
      join(value, *first_input);
    });
  }
  for (ValueId value = 0; value < heads_.size(); ++value) heads_[value] = head_of(value);
}

void WrittenMemory::find_plain_state(Catalog& catalog, const Program& program) {
  std::unordered_map<ValueId, size_t> weight_counts;
  // Transformers' static cache is exported twice, as a constant and as a buffer that nothing uses.
  const std::vector<bool> is_used = find_used(program.graph);
  for (const Weight& weight : program.weights) {
    const auto group = groups_.find(heads_[weight.value]);
    if (group == groups_.end() || !is_used[weight.value]) continue;
    is_whole_[weight.value] = true;
    group->second.state = weight.value;
    if (++weight_counts[group->first] > 1) group->second.state.reset();
  }
  const auto spoil = [&](ValueId value) { groups_.at(heads_[value]).state.reset(); };
  for (const Input& input : program.inputs) {
    for_each_value(input.operand, [&](ValueId value) {
      if (group_of(value)) spoil(value);
    });
  }
  const std::vector<Node>& nodes = program.graph.body.nodes;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Node& node = nodes[i];
    std::optional<ValueId> target;
    for_each_write(catalog, node, [&](ValueId value) {
      // An operator such as t_ changes what its argument is.
      const Facts* pure =
          self_of(node) == value ? catalog.functional_form(catalog.facts(node.op)) : nullptr;
      const bool is_plain =
          node.kind == Node::Kind::Part ||
          (pure != nullptr && pure->schema.results[0].alias.empty() && !reads_raw(node));
      if (is_plain && is_whole_[value]) target = value;
      if (!is_plain || !is_whole_[value]) spoil(value);
    });
    for_each_alias(catalog, node, [&](ValueId view, ValueId base) {
      if (base == target) {
        is_whole_[view] = true;
      } else if (is_written_from(base, i)) {
        spoil(base);
      }
    });
  }
}

std::optional<ValueId> WrittenMemory::group_of(ValueId value) const {
  return groups_.contains(heads_[value]) ? std::optional(heads_[value]) : std::nullopt;
}

bool WrittenMemory::is_written_from(ValueId value, size_t position) const {
  const auto group = groups_.find(heads_[value]);
  return group != groups_.end() && group->second.last_write >= position;
}

std::optional<ValueId> WrittenMemory::state_behind(ValueId value) const {
  return is_whole_[value] ? groups_.at(heads_[value]).state : std::nullopt;
}

}  // namespace opyard::core::graph
