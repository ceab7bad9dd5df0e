#include "program/passes/rewrite.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "core/ir/literals.hpp"
#include "core/registry/type_check.hpp"
#include "core/support/fail.hpp"
#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

oy_tag tag_for(const Type& type) {
  const TagSet tags = plain_tags_of(without_optional(type));
  return tags != 0 ? static_cast<oy_tag>(std::bit_width(tags) - 1) : oy_tag{OY_TAG_LIST};
}

bool computes_in_floats(const Graph& graph, std::span<const Node> nodes) {
  bool all = true;
  for (const Node& node : nodes) {
    for_each_result(node, [&](ValueId value) { all &= is_floating(graph.values[value].dtype); });
  }
  return all;
}

}  // namespace

Node Rewriter::fused_call(const Fusion& fusion, const Match& match,
                          std::span<const Node> replaced) {
  Node call{.name = replaced.back().name, .op = fusion.op};
  const Graph& equivalent = fusion.equivalent;
  for (const ValueId slot : fusion.pattern->equivalent.parameters) {
    if (const auto& bound = match.bound[slot])
      call.arguments.push_back({equivalent.values[slot].name, *bound});
  }
  for (const Operand& output : equivalent.body.outputs) {
    call.results.push_back(match.bound[output.value].value_or(Operand::of(oy_value_none())));
  }
  for (const Parameter& parameter : catalog_.facts(fusion.op).schema.arguments) {
    const Operand* given = find_argument(call, parameter.name);
    if (given == nullptr) continue;
    if (std::ranges::count(fusion.pattern->constants, parameter.name) > 0 &&
        !constants_.is_constant(*given)) {
      fail(OY_INVALID_ARGUMENT, "\"{}\" is no constant", parameter.name);
    }
    // With integer tensors, x * 2.0 is not x * 2.
    if (without_optional(parameter.type).kind == TypeKind::Float &&
        tag_of(graph_.values, *given) == OY_TAG_INT && !computes_in_floats(graph_, replaced)) {
      fail(OY_TYPE_MISMATCH, "\"{}\" is an int there", parameter.name);
    }
  }
  try {
    catalog_.normalize(graph_, call);
  } catch (const Error&) {
    fail(OY_TYPE_MISMATCH, "what stands there does not have the types of its schema");
  }
  return call;
}

std::vector<Node> Rewriter::replacement_for(const Fusion& fusion, const Graph& replacement,
                                            const Node& call) {
  std::map<ValueId, Operand> meanings;
  for (size_t i = 0; i < call.results.size(); ++i) {
    meanings[replacement.body.outputs[i].value] = call.results[i];
  }
  const Substitution meaning = [&](ValueId slot) {
    const auto known = meanings.find(slot);
    if (known != meanings.end()) return known->second;
    const Operand& given = *find_argument(call, replacement.values[slot].name);
    const bool is_constant = given.kind == Operand::Kind::Constant;
    return is_constant ? Operand::of(unwrapped(given.constant->get())) : given;
  };
  std::vector<Node> calls = replacement.body.nodes;
  for (Node& node : calls) {
    node.name = call.name;
    substitute(node, meaning);
    const Schema& schema = catalog_.facts(node.op).schema;
    for (size_t i = 0; i < node.results.size(); ++i) {
      const Type& type = schema.results[i].type;
      const bool is_item = node.results[i].kind == Operand::Kind::List && !type.elements.empty();
      for_each_value(node.results[i], [&](ValueId slot) {
        const auto value = static_cast<ValueId>(graph_.values.size());
        if (!meanings.try_emplace(slot, Operand::of(value)).second) return;
        graph_.values.push_back({fmt::format("{}_{}{}", call.name, schema.name.base, slot),
                                 tag_for(is_item ? type.elements.front() : type)});
      });
      substitute(node.results[i], meaning);
    }
    try {
      catalog_.normalize(graph_, node);
    } catch (const Error&) {
      fail(OY_TYPE_MISMATCH, "the call of {} in the replacement for {} has the wrong types",
           node.op, fusion.op);
    }
  }
  return calls;
}

std::string objection_to_fusing(Catalog& catalog, const Taker& taker, const Graph& graph,
                                const Node& call) {
  std::string why = catalog.objection(taker, graph, call);
  // A backend may serve an operator by its out-variant alone.
  const Facts* out = why.empty() ? own_out_variant(catalog, graph, call) : nullptr;
  if (out == nullptr) return why;
  const bool may_take =
      catalog.may_take(taker, out->name(), catalog.server(out->name(), graph, call));
  return may_take ? "" : fmt::format("{} comes first", out->name());
}

std::string Rewriter::require_right(const Fusion& fusion, std::span<const Node> calls,
                                    std::span<const Node> replaced) {
  std::shared_ptr<const Owner> taker = fusion.owner;
  for (const Node& call : calls) {
    const Server server = catalog_.server(call.op, graph_, call);
    const bool is_unserved = server.service >= Service::Fallback ||
                             (server.is_pattern && catalog_.facts(call.op).has_backend_kernels);
    if (is_unserved) fail(OY_NOT_IMPLEMENTED, "no kernel of {} takes the dtypes there", call.op);
    if (fusion.replacement) continue;
    if (server.is_pattern) return "";  // which makes the same calls as before
    taker = server.owner;
  }
  for (const Node& node : replaced) {
    const std::string why = objection_to_fusing(catalog_, *taker, graph_, node);
    if (!why.empty()) throw Error(OY_CONFLICT, why);
  }
  return taker->settings.name;
}

// What a Meta kernel declines at the shapes of the export would most likely be declined in each
// run, and another pattern may still fit those nodes.
void Rewriter::require_no_decline(std::span<const Node> calls) {
  std::map<ValueId, std::shared_ptr<const Value>> made;
  const Substitution known = [&](ValueId value) {
    const auto found = made.find(value);
    return found != made.end() ? Operand{.constant = found->second} : Operand::of(value);
  };
  for (Node call : calls) {
    for (Argument& argument : call.arguments) substitute(argument.operand, known);
    std::vector<Value> results;
    try {
      results = catalog_.try_on_meta(call, catalog_.example_arguments(graph_, call));
    } catch (const Error& error) {
      if (error.code() != OY_NOT_IMPLEMENTED || !catalog_.facts(call.op).has_shape_rule) return;
      fail(OY_NOT_IMPLEMENTED, "{} declines what stands there", call.op);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (call.results[i].kind != Operand::Kind::Computed) continue;
      made[call.results[i].value] = std::make_shared<const Value>(std::move(results[i]));
    }
  }
}

std::vector<Node> Rewriter::without_constants(std::vector<Node> calls, size_t first_inner_value) {
  std::map<ValueId, Operand> folded;
  const Substitution renamed = [&](ValueId value) {
    const auto found = folded.find(value);
    return found != folded.end() ? found->second : Operand::of(value);
  };
  const auto is_inner_tensor = [&](const Operand& result) {
    return result.kind == Operand::Kind::Constant ||
           (result.kind == Operand::Kind::Computed && result.value >= first_inner_value &&
            graph_.values[result.value].tag == OY_TAG_TENSOR);
  };
  std::vector<Node> kept;
  for (Node& call : calls) {
    substitute(call, renamed);
    if (!constants_.has_only_constants(call) || catalog_.facts(call.op).is_random() ||
        !std::ranges::all_of(call.results, is_inner_tensor)) {
      kept.push_back(std::move(call));
      continue;
    }
    call.may_decline = true;
    const std::vector<Operand> own = call.results;
    const std::vector<Operand> results = constants_.add(std::move(call));
    for (size_t i = 0; i < own.size(); ++i) {
      if (own[i].kind == Operand::Kind::Computed) folded[own[i].value] = results[i];
    }
  }
  return kept;
}

Node Rewriter::rewrite(const Fusion& fusion, const Match& match, std::vector<Node> replaced) {
  const Node call = fused_call(fusion, match, replaced);
  const size_t value_count = graph_.values.size();
  std::vector<Node> calls = {call};
  std::string taker;
  try {
    if (fusion.replacement) calls = replacement_for(fusion, *fusion.replacement, call);
    taker = require_right(fusion, calls, replaced);
    const auto has_rule = [&](const Node& each) { return catalog_.facts(each.op).has_shape_rule; };
    if (std::ranges::any_of(calls, has_rule)) require_no_decline(calls);
  } catch (const Error&) {
    graph_.values.resize(value_count);
    throw;
  }
  Node fused{.kind = Node::Kind::Fused, .name = call.name, .op = call.op, .results = call.results};
  fused.taker = std::move(taker);
  fused.branches.push_back({without_constants(std::move(calls), value_count), call.results});
  fused.branches.push_back({std::move(replaced), call.results});
  return fused;
}

}  // namespace opyard::core::graph
