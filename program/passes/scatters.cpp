// As in PyTorch, `copy` and the scatters into a view copy the whole storage of their first
// argument. A decomposed program calls them on each view that it writes through, such as one
// position of a key/value cache. Where nothing can tell, they get a dense copy of that view
// instead.
#include <algorithm>

#include "program/model/example_strides.hpp"
#include "program/passes/layouts.hpp"
#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

double element_count(const ValueInfo& info) {
  double count = 1;
  for (const int64_t size : info.example.value_or(Example{}).sizes)
    count *= static_cast<double>(size);
  return count;
}

class ScatterNarrower {
 public:
  ScatterNarrower(Catalog& catalog, Program& program)
      : catalog_(catalog),
        graph_(program.graph),
        aliases_(catalog, program),
        is_fixed_(LayoutMarks(graph_, aliases_).is_fixed) {}

  void run(Block& block) {
    std::vector<Node> nodes;
    for (Node& node : block.nodes) {
      for (Block& branch : node.branches) run(branch);
      if (const std::optional<ValueId> self = self_of(node); self && copies_too_much(node, *self)) {
        nodes.push_back(clone_of(*self, node.name));
        node.arguments.front().operand = nodes.back().results.front();
      }
      nodes.push_back(std::move(node));
    }
    block.nodes = std::move(nodes);
  }

 private:
  bool copies_too_much(const Node& node, ValueId self) const {
    if (!copies_storage(node) || reads_raw(node)) return false;
    bool is_fixed = false;
    for_each_result(node, [&](ValueId value) { is_fixed |= is_fixed_[value]; });
    const ValueInfo& view = graph_.values[self];
    return !is_fixed && view.example &&
           2 * element_count(view) < element_count(graph_.values[aliases_.root(self)]);
  }

  Node clone_of(ValueId source, const std::string& user) {
    ValueInfo info = graph_.values[source];
    info.name = user + "_self";
    if (info.example && !has_unknown_layout(info)) {
      info.example->strides = dense_strides_like(*info.example, info.example->sizes);
      info.example->storage_offset = 0;
    }
    Node clone{.name = info.name,
               .op = "aten::clone",
               .arguments = {{"self", Operand::of(source)}},
               .results = {Operand::of(static_cast<ValueId>(graph_.values.size()))}};
    graph_.values.push_back(std::move(info));
    catalog_.normalize(graph_, clone);
    return clone;
  }

  Catalog& catalog_;
  Graph& graph_;
  const Aliases aliases_;
  const std::vector<bool> is_fixed_;
};

}  // namespace

void narrow_scatters(Catalog& catalog, Program& program) {
  ScatterNarrower(catalog, program).run(program.graph.body);
}

}  // namespace opyard::core::graph
