// A decomposed export updates a key/value cache by making a changed copy of it, which the runner
// then copies back. That moves the whole cache twice for each token.
#include <algorithm>
#include <array>
#include <map>

#include "program/passes/aliases.hpp"
#include "program/passes/layouts.hpp"
#include "program/passes/passes.hpp"

namespace opyard::core::graph {
namespace {

// Each changes some elements of its first argument, and gives that argument's dtype and sizes.
constexpr auto kPartialUpdates = std::to_array<std::string_view>(
    {"aten::index_put", "aten::index_copy", "aten::index_add", "aten::scatter.src",
     "aten::scatter.value", "aten::scatter_add"});

class StateWriter {
 public:
  StateWriter(Catalog& catalog, Program& program)
      : catalog_(catalog),
        graph_(program.graph),
        aliases_(catalog, program),
        is_read_raw_(find_read_raw(graph_, aliases_)),
        use_counts_(graph_.values.size()) {
    for (Node& node : graph_.body.nodes) {
      for_each_use(node, [&](ValueId value) { ++use_counts_[value]; });
      for_each_result(node, [&](ValueId value) { definers_[value] = &node; });
    }
    for (const Operand& output : graph_.body.outputs) {
      for_each_value(output, [&](ValueId value) {
        ++use_counts_[value];
        ++outputs_in_[aliases_.root(value)];
      });
    }
    for (const Weight& weight : program.weights) ++sharers_[weight.tensor.get()->storage];
  }

  // Gives whether the node that makes `content` now writes it to the buffer itself. Nothing else
  // may read the old content, and nothing may be able to tell the new one from a copy.
  bool redirect(const Weight& buffer, ValueId content) {
    const auto definer = definers_.find(content);
    if (definer == definers_.end()) return false;
    Node& node = *definer->second;
    if (self_of(node) != buffer.value || std::ranges::count(kPartialUpdates, node.op) == 0 ||
        use_counts_[buffer.value] != 1 || sharers_[buffer.tensor.get()->storage] != 1 ||
        outputs_in_[content] != 1 || aliases_.written[content] || is_read_raw_[content]) {
      return false;
    }
    const std::optional<Example>& made = graph_.values[content].example;
    const Facts* write = catalog_.in_place_form(catalog_.facts(node.op));
    if (write == nullptr || !made || !std::ranges::equal(made->strides, buffer.tensor.strides())) {
      return false;
    }
    Node changed = node;
    changed.op = write->name();
    const Server before = catalog_.server(node.op, graph_, node);
    const Server after = catalog_.server(changed.op, graph_, changed);
    if (after.service > std::max(before.service, Service::Composite) ||
        (before.is_particular() && after.owner != before.owner && !after.is_generic)) {
      return false;
    }
    node = std::move(changed);
    return true;
  }

 private:
  Catalog& catalog_;
  Graph& graph_;
  const Aliases aliases_;
  const std::vector<bool> is_read_raw_;
  std::vector<size_t> use_counts_;
  std::map<ValueId, Node*> definers_;
  std::map<ValueId, size_t> outputs_in_;  // by the value that they are, or are views of
  std::map<const oy_storage*, size_t> sharers_;
};

}  // namespace

void write_state_in_place(Catalog& catalog, Program& program) {
  const auto is_write = [](const Output& output) { return output.written_to.has_value(); };
  if (std::ranges::none_of(program.outputs, is_write)) return;
  StateWriter writer(catalog, program);
  std::vector<Operand>& operands = program.graph.body.outputs;
  for (size_t i = program.outputs.size(); i-- > 0;) {
    const auto buffer =
        std::ranges::find(program.weights, program.outputs[i].written_to, &Weight::value);
    if (buffer == program.weights.end() || operands[i].kind != Operand::Kind::Computed ||
        !writer.redirect(*buffer, operands[i].value)) {
      continue;
    }
    operands.erase(operands.begin() + static_cast<ptrdiff_t>(i));
    program.outputs.erase(program.outputs.begin() + static_cast<ptrdiff_t>(i));
  }
}

}  // namespace opyard::core::graph
