#include "program/passes/layouts.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "program/model/example_strides.hpp"

namespace opyard::core::graph {
namespace {

// The starts of names.
constexpr auto kRawReaders = std::to_array<std::string_view>(
    {"aten::as_strided", "aten::sym_stride", "aten::stride", "aten::sym_storage_offset",
     "aten::storage_offset", "aten::is_contiguous", "aten::sym_is_contiguous", "aten::view.dtype",
     "aten::resize", "aten::_reshape_alias"});
constexpr auto kStrictViews = std::to_array<std::string_view>({"aten::view", "aten::_unsafe_view"});
constexpr auto kViewsOrCopies = std::to_array<std::string_view>(
    {"aten::reshape", "aten::flatten", "aten::ravel", "aten::contiguous"});
constexpr auto kConvolutions =
    std::to_array<std::string_view>({"aten::conv", "aten::_convolution"});

// Whole names.
constexpr auto kStorageCopies =
    std::to_array<std::string_view>({"aten::copy", "aten::select_scatter", "aten::slice_scatter",
                                     "aten::diagonal_scatter", "aten::as_strided_scatter"});
constexpr auto kAlwaysRowMajor = std::to_array<std::string_view>(
    {"aten::linear", "aten::mm", "aten::addmm", "aten::bmm", "aten::embedding", "aten::layer_norm",
     "aten::native_layer_norm", "aten::softmax.int", "aten::_softmax"});

bool is_one_of(const Node& node, std::span<const std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [&](std::string_view each) { return node.op.starts_with(each); });
}

bool is_always_row_major(const Node& node) {
  return node.kind == Node::Kind::Call && std::ranges::count(kAlwaysRowMajor, node.op) > 0;
}

bool chooses_strides(const Node& node) {
  return node.kind == Node::Kind::Fused || node.kind == Node::Kind::Part;
}

bool gives(const Node& node, std::string_view name) {
  const Operand* operand = find_argument(node, name);
  return operand != nullptr &&
         (operand->constant == nullptr || operand->constant->get().tag != OY_TAG_NONE);
}

bool marks_a_result(const std::vector<bool>& marks, const Node& node) {
  bool any = false;
  for_each_result(node, [&](ValueId value) { any |= marks[value]; });
  return any;
}

std::vector<const Node*> nodes_of(const Graph& graph) {
  std::vector<const Node*> nodes;
  for_each_node(graph.body, [&](const Node& node) { nodes.push_back(&node); });
  return nodes;
}

// Marks all that lies in the storage of a marked value, or in one of which that is a copy.
void spread_over_storages(const Graph& graph, const Aliases& aliases, std::vector<bool>& marks) {
  aliases.spread(marks);
  const std::vector<const Node*> nodes = nodes_of(graph);
  for (const Node* node : std::views::reverse(nodes)) {
    if (!marks_a_result(marks, *node)) continue;
    if (const std::optional<ValueId> self = self_of(*node); self && copies_storage(*node)) {
      marks[*self] = true;
    }
    for_each_result(*node, [&](ValueId value) {
      for (const ValueId base : aliases.bases(value)) marks[base] = marks[base] || marks[value];
    });
  }
  aliases.spread(marks);
}

template <class Test>
std::vector<bool> find_arguments(const Graph& graph, const Test& test) {
  std::vector<bool> marks(graph.values.size());
  for_each_node(graph.body, [&](const Node& node) {
    if (node.kind != Node::Kind::Call || !test(node)) return;
    for_each_use(node, [&](ValueId value) { marks[value] = true; });
  });
  return marks;
}

// By value: how many outputs may be it, or a view of it.
std::vector<size_t> count_outputs_in(const Graph& graph, const Aliases& aliases) {
  std::vector<size_t> counts(graph.values.size());
  for (const Operand& output : graph.body.outputs) {
    for_each_value(output, [&](ValueId value) { ++counts[value]; });
  }
  const std::vector<const Node*> nodes = nodes_of(graph);
  for (const Node* node : std::views::reverse(nodes)) {
    for_each_result(*node, [&](ValueId value) {
      for (const ValueId base : aliases.bases(value)) counts[base] += counts[value];
    });
  }
  return counts;
}

std::vector<bool> find_decisive_layouts(const Graph& graph, const Aliases& aliases) {
  std::vector<bool> is_decisive(graph.values.size());
  const auto mark = [&](ValueId value) { is_decisive[value] = true; };
  const std::vector<size_t> outputs_in = count_outputs_in(graph, aliases);
  const std::vector<const Node*> nodes = nodes_of(graph);
  for (const Node* node : std::views::reverse(nodes)) {
    if (const std::optional<ValueId> self = self_of(*node); self && views_or_copies(*node)) {
      for_each_result(*node, [&](ValueId value) {
        const bool parts_outputs =
            outputs_in[value] > 0 && outputs_in[aliases.root(value)] > outputs_in[value];
        if (parts_outputs || aliases.written[value]) mark(*self);
      });
    }
    if (!marks_a_result(is_decisive, *node)) continue;
    for_each_result(*node, [&](ValueId value) {
      if (is_always_row_major(*node)) {
        is_decisive[value] = false;
      } else if (!aliases.is_fresh(value)) {
        std::ranges::for_each(aliases.bases(value), mark);
      } else {
        for_each_use(*node, mark);
      }
    });
  }
  return is_decisive;
}

// A custom operator's kernel may never have seen other strides than those of the export.
std::vector<bool> find_fixed_layouts(const Graph& graph, const Aliases& aliases,
                                     const std::vector<bool>& is_decisive) {
  std::vector<bool> is_fixed = find_arguments(graph, [&](const Node& node) {
    bool is_unknown = false;
    for_each_result(node,
                    [&](ValueId each) { is_unknown |= has_unknown_layout(graph.values[each]); });
    return is_unknown || !node.op.starts_with("aten::") || reads_raw(node) ||
           is_one_of(node, kStrictViews) || node.op.starts_with("aten::unflatten");
  });
  for_each_node(graph.body, [&](const Node& node) {
    if (!marks_a_result(is_decisive, node)) return;
    for_each_use(node, [&](ValueId value) { is_fixed[value] = true; });
  });
  for (size_t value = 0; value < is_fixed.size(); ++value) {
    if (aliases.written[value] || aliases.in_outputs[value]) is_fixed[value] = true;
  }
  spread_over_storages(graph, aliases, is_fixed);
  return is_fixed;
}

class LayoutKeeper {
 public:
  LayoutKeeper(const Program& program, const Aliases& aliases, const LayoutMarks& marks)
      : graph_(program.graph), aliases_(aliases), marks_(marks), may_differ_(graph_.values.size()) {
    // An input whose example was expanded may be given in full.
    for (const Input& input : program.inputs) {
      for_each_value(input.operand, [&](ValueId value) {
        const std::optional<Example>& example = graph_.values[value].example;
        may_differ_[value] = example && !has_unknown_layout(graph_.values[value]) &&
                             may_overlap_itself(example->sizes, example->strides);
      });
    }
  }

  void run(Block& block) {
    for (Node& node : block.nodes) {
      for (Block& branch : node.branches) run(branch);
      bool differs = chooses_strides(node);
      if (!is_always_row_major(node)) {
        for_each_use(node, [&](ValueId value) { differs |= may_differ_[value]; });
      }
      for_each_result(node, [&](ValueId value) {
        if (differs || is_misjudged(node, value)) settle(node, value);
      });
    }
  }

 private:
  // The export takes a 3-dimensional convolution to be row-major even where it is channels last.
  bool is_misjudged(const Node& node, ValueId value) const {
    const std::optional<Example>& example = graph_.values[value].example;
    return is_one_of(node, kConvolutions) && example && example->sizes.size() == 5 &&
           !marks_.is_decisive[value];
  }

  void reorder(Node& node, ValueId value) const {
    if (has_unknown_layout(graph_.values[value])) return;
    if (std::ranges::count(node.to_reorder, value) == 0) node.to_reorder.push_back(value);
  }

  void settle(Node& node, ValueId value) {
    if (!graph_.values[value].example) return;  // a number, or a value inside a replacement
    if (!marks_.is_fixed[value]) {
      may_differ_[value] = true;
    } else if (chooses_strides(node) || (aliases_.is_fresh(value) && !copies_storage(node))) {
      reorder(node, value);
    } else if (const std::optional<ValueId> self = self_of(node)) {
      // It follows its base, which has been seen to unless that is an input.
      may_differ_[value] = may_differ_[*self];
    }
  }

  const Graph& graph_;
  const Aliases& aliases_;
  const LayoutMarks& marks_;
  std::vector<bool> may_differ_;
};

}  // namespace

std::optional<ValueId> self_of(const Node& node) {
  if (node.kind != Node::Kind::Call || node.arguments.empty()) return std::nullopt;
  const Operand& first = node.arguments.front().operand;
  return first.kind == Operand::Kind::Computed ? std::optional(first.value) : std::nullopt;
}

bool reads_raw(const Node& node) {
  return is_one_of(node, kRawReaders) ||
         (node.op == "aten::_assert_tensor_metadata" && gives(node, "stride"));
}

bool views_or_copies(const Node& node) {
  return is_one_of(node, kViewsOrCopies) ||
         (node.op.starts_with("aten::to.") && gives(node, "memory_format"));
}

bool copies_storage(const Node& node) { return std::ranges::count(kStorageCopies, node.op) > 0; }

std::vector<bool> find_read_raw(const Graph& graph, const Aliases& aliases) {
  std::vector<bool> marks(graph.values.size());
  for_each_node(graph.body, [&](const Node& node) {
    if (const std::optional<ValueId> self = self_of(node); self && reads_raw(node))
      marks[*self] = true;
  });
  spread_over_storages(graph, aliases, marks);
  return marks;
}

bool has_unknown_layout(const ValueInfo& value) {
  return value.example && value.example->strides.size() != value.example->sizes.size();
}

LayoutMarks::LayoutMarks(const Graph& graph, const Aliases& aliases)
    : is_decisive(find_decisive_layouts(graph, aliases)),
      is_fixed(find_fixed_layouts(graph, aliases, is_decisive)),
      is_read_raw(find_read_raw(graph, aliases)) {}

void keep_layouts(Program& program, const Aliases& aliases, const LayoutMarks& marks) {
  LayoutKeeper keeper(program, aliases, marks);
  keeper.run(program.constants);
  keeper.run(program.graph.body);
}

}  // namespace opyard::core::graph
