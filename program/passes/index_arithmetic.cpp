#include "program/passes/index_arithmetic.hpp"

#include <algorithm>

#include "program/passes/layouts.hpp"
#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

std::vector<DType> result_dtypes(const Graph& graph, const Node& call) {
  std::vector<DType> dtypes;
  for_each_result(call, [&](ValueId value) {
    if (graph.values[value].tag == OY_TAG_TENSOR) dtypes.push_back(graph.values[value].dtype);
  });
  return dtypes;
}

// A factory has no argument by whose dtype its kernel would be passed over.
bool serves(const Server& server, const DTypes& arguments, std::span<const DType> results) {
  if (server.service >= Service::Fallback) return false;
  return !arguments.empty() || server.stated.empty() ||
         std::ranges::all_of(
             results, [&](DType each) { return std::ranges::count(server.stated, each) > 0; });
}

bool composite_stays_on_device(Catalog& catalog, const Graph& graph, const Node& call,
                               std::span<const DType> results) {
  bool stays = true;
  bool computes = false;
  const auto listen = [&](const TracedCall& each) {
    if (!each.is_inner || each.is_on_numbers) return;
    const Server server = catalog.server(each.op, each.dtypes);
    stays &= serves(server, each.dtypes, results);
    computes |= server.service != Service::Composite;
  };
  try {
    // What declines on meta and not on a device is aten's staging.
    stays &= catalog.trace(graph, call, listen);
  } catch (const Error& error) {
    if (error.code() == OY_CANCELLED) throw;
  }
  if (!stays || computes || is_view(catalog, graph, call)) return stays;
  // On meta, composites such as cat leave their copies out.
  return std::ranges::all_of(results, [&](DType dtype) {
    return catalog.server("aten::copy_", {{0, dtype}, {1, dtype}}).service == Service::Native;
  });
}

}  // namespace

bool is_index_arithmetic(const Graph& graph, const Node& call) {
  bool found = false;
  const auto note = [&](ValueId value) { found |= is_index_or_mask(graph.values[value]); };
  for_each_use(call, note);
  for_each_result(call, note);
  return found;
}

bool is_view(Catalog& catalog, const Graph& graph, const Node& call) {
  const Schema& schema = catalog.facts(call.op).schema;
  const std::optional<ValueId> self = self_of(call);
  if (!self || schema.results.size() != 1 || schema.results[0].is_written()) return false;
  return (!schema.results[0].alias.empty() || schema.name.base == "_unsafe_view") &&
         std::ranges::all_of(result_dtypes(graph, call),
                             [&](DType each) { return each == graph.values[*self].dtype; });
}

bool passes_through_host(Catalog& catalog, const Graph& graph, const Node& call) {
  const std::vector<DType> results = result_dtypes(graph, call);
  if (!is_view(catalog, graph, call) &&
      !std::ranges::all_of(results, [&](DType each) { return catalog.device_has(each); })) {
    return true;
  }
  if (const Facts* out = own_out_variant(catalog, graph, call)) {
    return !catalog.server(out->name(), graph, call).is_particular();
  }
  const DTypes arguments =
      catalog.runtime.read([&](const Registry& all) { return dtypes_of(all, graph, call); });
  const Server server = catalog.server(call.op, arguments);
  if (server.service != Service::Composite) return !serves(server, arguments, results);
  return !composite_stays_on_device(catalog, graph, call, results);
}

}  // namespace opyard::core::graph
