#include "program/passes/lower.hpp"

#include <algorithm>
#include <opyard/cxx/operator.hpp>

#include "core/support/abi.hpp"
#include "program/passes/layouts.hpp"
#include "program/passes/passes.hpp"
#include "program/passes/plan.hpp"

namespace opyard::core::graph {
namespace {

void keep_unfused_layouts(Catalog& catalog, Program& program) {
  const Aliases aliases(catalog, program);
  keep_layouts(program, aliases, LayoutMarks(program.graph, aliases));
}

}  // namespace

void for_each_call(Block& block, const std::function<void(Node&)>& visit) {
  for (Node& node : block.nodes) {
    const size_t count = node.kind == Node::Kind::Fused ? 1 : node.branches.size();
    for (size_t i = 0; i < count; ++i) for_each_call(node.branches[i], visit);
    if (node.kind == Node::Kind::Call) visit(node);
  }
}

void lower(Catalog& catalog, Program& program, Dialect target) try {
  Graph& graph = program.graph;
  // A kernel that is missing may yet be made up for, but a definition cannot.
  for_each_call(graph.body, [&](const Node& call) {
    if (catalog.find(call.op) != nullptr) return;
    catalog.runtime.read([&](const Registry& registry) {
      require_operators(registry, graph, graph.body, catalog.device);
    });
  });
  program.dialect = target;

  // Trials on meta are no calls of the program's, so layers do not see them.
  const Traits layers = catalog.runtime.read([](const Registry& registry) {
    return registry.layout().always & bits(kFirstLayerSlot, kMaxLayers);
  });
  const KeyGuard unseen(&kHost, &catalog.runtime, {.excluded = layers});
  restore_implicit_casts(catalog, program);
  if (target == Dialect::ATen) return keep_unfused_layouts(catalog, program);
  normalize(catalog, program);
  check_dtypes(catalog, program);
  functionalize(catalog, program);
  drop_identities(catalog, program);
  write_state_in_place(catalog, program);
  narrow_scatters(catalog, program);
  if (target >= Dialect::Backend) {
    if (catalog.is_for_added_device()) spare_dtypes(catalog, program);
    fuse(catalog, program);
    if (catalog.is_for_added_device()) {
      rejoin_safe_softmax(catalog, program);
      place_on_host(catalog, program);
    }
  } else {
    keep_unfused_layouts(catalog, program);
  }
  if (target >= Dialect::Execution) choose_out_variants(catalog, program);
} catch (const Error& error) {
  fail(error.code(), "{}: {}", program.name, error.what());
}

}  // namespace opyard::core::graph
