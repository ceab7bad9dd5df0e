#include "program/passes/memory_plan.hpp"

#include <algorithm>

#include "core/device/planned_memory.hpp"
#include "program/model/tensors.hpp"
#include "program/passes/aliases.hpp"

namespace opyard::core::graph {
namespace {

// The nodes in running order, with those of a cond's branches in its place and before it.
void flatten(const Block& block, std::vector<const Node*>& nodes) {
  for (const Node& node : block.nodes) {
    if (node.kind == Node::Kind::Cond) {
      for (const Block& branch : node.branches) flatten(branch, nodes);
    }
    nodes.push_back(&node);
  }
}

}  // namespace

MemoryPlan plan_memory(Catalog& catalog, const Program& program) {
  const Graph& graph = program.graph;
  const Aliases aliases(catalog, program);
  std::vector<const Node*> nodes;
  flatten(graph.body, nodes);

  std::vector<uint64_t> died(graph.values.size());
  for (size_t i = nodes.size(); i-- > 0;) {
    const auto keep_alive = [&](ValueId value) {
      died[value] = std::max<uint64_t>(died[value], i + 1);
    };
    for_each_use(*nodes[i], keep_alive);
    for_each_result(*nodes[i], [&](ValueId value) {
      keep_alive(value);
      if (nodes[i]->kind == Node::Kind::Fused) return;
      for (const ValueId base : aliases.bases(value))
        died[base] = std::max(died[base], died[value]);
    });
  }

  const auto slot = catalog.runtime.read([&](const Registry& registry) {
    return registry.layout().find_device(to_c(catalog.device).type);
  });
  const Packing packing = packing_on(slot.get());
  MemoryPlan plan;
  std::vector<PlannedBlock*> in_order;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for_each_result(*nodes[i], [&](ValueId value) {
      const ValueInfo& info = graph.values[value];
      const bool is_own = aliases.is_fresh(value) || nodes[i]->kind == Node::Kind::Fused;
      if (!info.example || info.example->strides.empty() || info.is_on_host) return;
      if (!is_own || aliases.in_outputs[value]) return;
      const size_t bytes = meta_tensor(info.example->sizes, info.dtype, {}).get()->storage->bytes;
      if (bytes < packing.least_bytes) return;
      in_order.push_back(&(plan.blocks[value] = {bytes, i, died[value]}));
    });
  }
  for (const size_t bytes : place_blocks(in_order, packing)) plan.bytes += bytes;
  return plan;
}

}  // namespace opyard::core::graph
