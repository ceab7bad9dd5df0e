#include "program/passes/constants.hpp"

#include <algorithm>

#include "core/ir/literals.hpp"
#include "program/passes/index_arithmetic.hpp"
#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

// A result may be this much larger than its arguments. Beyond that, as when weights are expanded
// from int8, the memory that the export meant to save counts for more than the time.
constexpr double kMostGrowth = 256 << 10;

double bytes_of(const ValueInfo& info) {
  auto bytes = static_cast<double>(element_size(info.dtype));
  const Example& example = info.example.value_or(Example{});
  for (size_t dim = 0; dim < example.sizes.size(); ++dim) {
    const bool is_broadcast = !example.strides.empty() && example.strides[dim] == 0;
    if (!is_broadcast) bytes *= static_cast<double>(example.sizes[dim]);
  }
  return bytes;
}

// PyTorch can export a view that does not fit its source. That is for a run to report, as it is
// without lowering.
bool has_wrong_shapes(Catalog& catalog, const Graph& graph, const Node& call) {
  try {
    catalog.try_on_meta(call, catalog.example_arguments(graph, call));
    return false;
  } catch (const Error& error) {
    return error.code() == OY_INVALID_ARGUMENT || error.code() == OY_OUT_OF_RANGE;
  }
}

std::string key_of(const Node& call) {
  const auto number = [](ValueId value) { return "%" + std::to_string(value); };
  std::string key = call.op;
  for (const Argument& argument : call.arguments)
    key += ' ' + operand_text(argument.operand, number);
  const auto nothing = [](ValueId) { return std::string("%"); };
  for (const Operand& result : call.results) key += '>' + operand_text(result, nothing);
  return key;
}

}  // namespace

Constants::Constants(Catalog& catalog, Program& program, const Aliases& aliases)
    : catalog_(catalog), program_(program), is_constant_(program.graph.values.size()) {
  for (const Weight& weight : program.weights) {
    is_constant_[weight.value] = !aliases.may_change[weight.value];
  }
  std::map<ValueId, ValueId> twins;
  const Substitution renamed = [&](ValueId value) {
    const auto twin = twins.find(value);
    return Operand::of(twin != twins.end() ? twin->second : value);
  };
  Block& body = program.graph.body;
  std::vector<Node> kept;
  for (Node& node : body.nodes) {
    if (!twins.empty()) substitute(node, renamed);
    if (!is_worth_folding(node, aliases)) {
      kept.push_back(std::move(node));
      continue;
    }
    std::vector<ValueId> own;
    for_each_result(node, [&](ValueId value) { own.push_back(value); });
    auto next = own.begin();
    for (const Operand& result : add(std::move(node))) {
      for_each_value(result, [&](ValueId value) {
        if (const ValueId before = *next++; before != value) twins[before] = value;
      });
    }
  }
  body.nodes = std::move(kept);
  for (Operand& output : body.outputs) substitute(output, renamed);
}

bool Constants::is_constant(const Operand& operand) const {
  bool all = true;
  for_each_value(operand,
                 [&](ValueId value) { all &= value < is_constant_.size() && is_constant_[value]; });
  return all;
}

bool Constants::has_only_constants(const Node& node) const {
  return std::ranges::all_of(node.arguments,
                             [&](const Argument& each) { return is_constant(each.operand); });
}

// A custom operator may have effects that its schema does not show.
bool Constants::is_worth_folding(const Node& node, const Aliases& aliases) const {
  if (node.kind != Node::Kind::Call || !node.op.starts_with("aten::") ||
      !has_only_constants(node) || catalog_.facts(node.op).is_random()) {
    return false;
  }
  const Graph& graph = program_.graph;
  bool has_results = false;
  bool all_stay = true;
  double growth = 0;
  for_each_result(node, [&](ValueId value) {
    const ValueInfo& info = graph.values[value];
    has_results = true;
    all_stay &= info.example && info.example->is_static && !aliases.may_change[value];
    growth += bytes_of(info);
  });
  for_each_use(node, [&](ValueId value) { growth -= bytes_of(graph.values[value]); });
  if (!has_results || !all_stay) return false;
  const bool is_for_host = catalog_.is_for_added_device() && catalog_.cpu_serves(graph, node);
  // Each run would otherwise compute it on the host, and upload it.
  const auto spares_an_upload = [&] {
    return is_for_host && is_index_arithmetic(graph, node) &&
           passes_through_host(catalog_, graph, node);
  };
  return (growth <= kMostGrowth || spares_an_upload()) &&
         (is_for_host || catalog_.server(node.op, graph, node).service != Service::Missing ||
          own_out_variant(catalog_, graph, node) != nullptr) &&
         !has_wrong_shapes(catalog_, graph, node);
}

std::vector<Operand> Constants::add(Node call) {
  std::vector<Node>& nodes = program_.constants.nodes;
  const auto [known, is_new] = known_calls_.try_emplace(key_of(call), nodes.size());
  if (is_new) {
    is_constant_.resize(program_.graph.values.size());
    for_each_result(call, [&](ValueId value) { is_constant_[value] = true; });
    nodes.push_back(std::move(call));
  }
  return nodes[known->second].results;
}

}  // namespace opyard::core::graph
