#include "program/passes/aliases.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace opyard::core::graph {
namespace {

// PyTorch's schemas for these show no alias, yet they can return an argument or a view of it.
constexpr auto kSilentViews = std::to_array<std::string_view>({"_unsafe_view",
                                                               "alpha_dropout",
                                                               "atleast_1d",
                                                               "atleast_2d",
                                                               "atleast_3d",
                                                               "broadcast_tensors",
                                                               "cartesian_prod",
                                                               "diff",
                                                               "dropout",
                                                               "einsum",
                                                               "feature_alpha_dropout",
                                                               "feature_dropout",
                                                               "lift",
                                                               "meshgrid",
                                                               "sum_to_size",
                                                               "to_dense",
                                                               "type_as",
                                                               "unsafe_chunk",
                                                               "unsafe_split",
                                                               "unsafe_split_with_sizes"});

// What a composite of another namespace returns cannot be known.
bool may_return_anything(const Facts& facts) {
  const OperatorName& name = facts.schema.name;
  return name.ns == "aten" ? std::ranges::count(kSilentViews, name.base) > 0
                           : facts.is_decomposed || facts.has_tag("maybe_aliasing_or_mutating");
}

void follow(std::vector<bool>& marks, const std::vector<std::vector<ValueId>>& edges) {
  std::vector<ValueId> pending;
  for (ValueId value = 0; value < edges.size(); ++value) {
    if (marks[value]) pending.push_back(value);
  }
  while (!pending.empty()) {
    const ValueId from = pending.back();
    pending.pop_back();
    for (const ValueId to : edges[from]) {
      if (!marks[to]) pending.push_back(to);
      marks[to] = true;
    }
  }
}

}  // namespace

bool updates_statistics(const Node& node, std::string_view argument) {
  if (argument != "running_mean" && argument != "running_var") return false;
  return std::ranges::any_of(node.arguments, [](const Argument& flag) {
    return (flag.name == "training" || flag.name == "use_input_stats") &&
           (flag.operand.constant == nullptr || is_true(flag.operand.constant->get()));
  });
}

void for_each_write(Catalog& catalog, const Node& node, const std::function<void(ValueId)>& visit) {
  for (const Block& branch : node.branches) {
    for (const Node& inner : branch.nodes) for_each_write(catalog, inner, visit);
  }
  for (const size_t index : node.written_arguments) visit(node.arguments[index].operand.value);
  if (node.kind != Node::Kind::Call) return;
  for (const Parameter& parameter : catalog.facts(node.op).schema.arguments) {
    if (!parameter.is_written() && !updates_statistics(node, parameter.name)) continue;
    if (const Operand* operand = find_argument(node, parameter.name))
      for_each_value(*operand, visit);
  }
}

void for_each_alias(Catalog& catalog, const Node& node,
                    const std::function<void(ValueId, ValueId)>& visit) {
  const auto link = [&](const Operand& result, const Operand& source) {
    for_each_value(result, [&](ValueId view) {
      for_each_value(source, [&](ValueId base) {
        if (view != base) visit(view, base);
      });
    });
  };
  for (const Block& branch : node.branches) {
    // A fused operator returns no view, so only what it replaced counts.
    if (node.kind == Node::Kind::Fused && &branch == node.branches.data()) continue;
    for (const Node& inner : branch.nodes) for_each_alias(catalog, inner, visit);
    for (size_t i = 0; i < node.results.size(); ++i) link(node.results[i], branch.outputs[i]);
  }
  if (node.kind != Node::Kind::Call) return;
  const Facts& facts = catalog.facts(node.op);
  const Schema& schema = facts.schema;
  const bool is_unmarked = may_return_anything(facts);
  for (const Parameter& parameter : schema.arguments) {
    const Operand* operand = find_argument(node, parameter.name);
    if (operand == nullptr || !holds_tensors(parameter.type)) continue;
    // The second argument of type_as gives only its dtype.
    if (schema.name.base == "type_as" && parameter.name == "other") continue;
    for (size_t i = 0; i < std::min(node.results.size(), schema.results.size()); ++i) {
      const bool is_marked = !parameter.alias.empty() && !schema.results[i].alias.empty();
      if (is_marked || is_unmarked) link(node.results[i], *operand);
    }
  }
}

Aliases::Aliases(Catalog& catalog, const Program& program)
    : written(program.graph.values.size()),
      in_outputs(written.size()),
      bases_(written.size()),
      views_(written.size()) {
  for (const Node& node : program.graph.body.nodes) {
    for_each_write(catalog, node, [&](ValueId value) { written[value] = true; });
    for_each_alias(catalog, node, [&](ValueId view, ValueId base) {
      bases_[view].push_back(base);
      views_[base].push_back(view);
    });
  }
  for (const Output& output : program.outputs) {
    if (output.written_to) written[*output.written_to] = true;
  }
  spread(written);
  for (const Operand& output : program.graph.body.outputs) {
    for_each_value(output, [&](ValueId value) { in_outputs[value] = true; });
  }
  spread(in_outputs);
  may_change = written;
  spread_between_given(program);
}

// Weights may share a storage, and a caller may pass one tensor for several inputs.
void Aliases::spread_between_given(const Program& program) {
  std::set<const oy_storage*> storages;
  for (const Weight& weight : program.weights) {
    if (written[weight.value]) storages.insert(weight.tensor.get()->storage);
  }
  for (const Weight& weight : program.weights) {
    if (storages.contains(weight.tensor.get()->storage)) may_change[weight.value] = true;
  }
  bool writes_input = false;
  for (const Input& input : program.inputs) {
    for_each_value(input.operand, [&](ValueId value) { writes_input |= written[value]; });
  }
  for (const Input& input : program.inputs) {
    for_each_value(input.operand, [&](ValueId value) { may_change[value] = writes_input; });
  }
  follow(may_change, views_);
}

ValueId Aliases::root(ValueId value) const {
  while (!is_fresh(value)) value = bases_[value].front();
  return value;
}

void Aliases::spread(std::vector<bool>& marks) const {
  follow(marks, bases_);
  follow(marks, views_);
}

}  // namespace opyard::core::graph
