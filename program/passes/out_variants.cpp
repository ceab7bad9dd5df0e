#include <algorithm>

#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

// Null also where a result's dtype is not known, so that nobody could make its `out`.
const Facts* out_variant_of(Catalog& catalog, const Graph& graph, const Node& node) {
  const Facts& facts = catalog.facts(node.op);
  const auto is_described = [&](const Operand& result) {
    return result.kind == Operand::Kind::Computed && graph.values[result.value].example;
  };
  if (node.results.empty() || !std::ranges::all_of(node.results, is_described)) return nullptr;
  return catalog.out_variant(facts);
}

Server server_of(Catalog& catalog, const Facts& out, const Graph& graph, const Node& node) {
  Node with_outs = node;
  for (const Operand& result : node.results) with_outs.arguments.push_back({"", result});
  return catalog.server(out.name(), graph, with_outs);
}

}  // namespace

const Facts* own_out_variant(Catalog& catalog, const Graph& graph, const Node& node) {
  const Facts* out = out_variant_of(catalog, graph, node);
  if (out == nullptr) return nullptr;
  const Server server = server_of(catalog, *out, graph, node);
  if (server.service == Service::Missing) return nullptr;
  if (!server.is_particular()) {
    const bool is_the_only = catalog.server(node.op, graph, node).service == Service::Missing;
    return is_the_only && server.service == Service::Fallback ? out : nullptr;
  }
  return catalog.objection(*server.owner, graph, node).empty() ? out : nullptr;
}

void choose_out_variants(Catalog& catalog, Program& program) {
  const Graph& graph = program.graph;
  const auto choose = [&](Node& call) {
    if (call.runs_on_host || call.uploads) return;
    const Facts* out = out_variant_of(catalog, graph, call);
    if (out == nullptr) return;
    call.calls_out_variant = own_out_variant(catalog, graph, call) != nullptr;
    if (call.calls_out_variant || server_of(catalog, *out, graph, call).is_generic) {
      call.out_variant = out->name();
    }
  };
  for_each_call(program.constants, choose);
  for_each_call(program.graph.body, choose);
}

}  // namespace opyard::core::graph
