#include "core/graph/lower/layouts.hpp"

#include <algorithm>
#include <array>

namespace opyard::core::graph {
namespace {

// The starts of names.
constexpr auto kRawReaders = std::to_array<std::string_view>(
    {"aten::as_strided", "aten::sym_stride", "aten::stride", "aten::sym_storage_offset",
     "aten::storage_offset", "aten::is_contiguous", "aten::sym_is_contiguous", "aten::view.dtype",
     "aten::resize", "aten::_reshape_alias", "aten::_assert_tensor_metadata"});
constexpr auto kStrictViews = std::to_array<std::string_view>({"aten::view", "aten::_unsafe_view"});

bool is_one_of(const Node& node, std::span<const std::string_view> starts) {
  return std::ranges::any_of(starts,
                             [&](std::string_view each) { return node.op.starts_with(each); });
}

template <class Test>
std::vector<bool> find_arguments(const Graph& graph, const Aliases& aliases, const Test& test) {
  std::vector<bool> marks(graph.values.size());
  for_each_node(graph.body, [&](const Node& node) {
    if (node.kind != Node::Kind::Call || !test(node)) return;
    for_each_use(node, [&](ValueId value) { marks[value] = true; });
  });
  aliases.spread(marks);
  return marks;
}

class LayoutKeeper {
 public:
  LayoutKeeper(const Graph& graph, const Aliases& aliases, const std::vector<bool>& is_fixed)
      : graph_(graph), aliases_(aliases), is_fixed_(is_fixed), may_differ_(graph.values.size()) {}

  void run(Block& block) {
    for (Node& node : block.nodes) {
      for (Block& branch : node.branches) run(branch);
      const bool is_fused = node.kind == Node::Kind::Fused;
      bool differs = is_fused;
      for_each_use(node, [&](ValueId value) { differs |= may_differ_[value]; });
      if (differs) for_each_result(node, [&](ValueId value) { settle(node, value, is_fused); });
    }
  }

 private:
  void settle(Node& node, ValueId value, bool is_fused) {
    const std::optional<Example>& example = graph_.values[value].example;
    if (!example) return;  // a number, or a value inside a replacement
    may_differ_[value] = !is_fixed_[value];
    // A view of a fixed value is as in the export, since its base has been seen to.
    if (!is_fixed_[value] || (!is_fused && !aliases_.is_fresh(value))) return;
    if (!example->strides.empty()) node.to_reorder.push_back(value);
  }

  const Graph& graph_;
  const Aliases& aliases_;
  const std::vector<bool>& is_fixed_;
  std::vector<bool> may_differ_;
};

}  // namespace

std::vector<bool> find_read_raw(const Graph& graph, const Aliases& aliases) {
  return find_arguments(graph, aliases,
                        [](const Node& node) { return is_one_of(node, kRawReaders); });
}

bool has_unknown_layout(const ValueInfo& value) {
  return value.example && value.example->strides.size() != value.example->sizes.size();
}

// A custom operator's kernel may never have seen other strides than those of the export.
std::vector<bool> find_fixed_layouts(const Graph& graph, const Aliases& aliases) {
  std::vector<bool> is_fixed = find_arguments(graph, aliases, [&](const Node& node) {
    bool is_unknown = false;
    for_each_result(node,
                    [&](ValueId each) { is_unknown |= has_unknown_layout(graph.values[each]); });
    return is_unknown || !node.op.starts_with("aten::") || is_one_of(node, kRawReaders) ||
           is_one_of(node, kStrictViews);
  });
  for (size_t value = 0; value < is_fixed.size(); ++value) {
    if (aliases.written[value] || aliases.in_outputs[value]) is_fixed[value] = true;
  }
  return is_fixed;
}

void keep_layouts(Graph& graph, const Aliases& aliases, const std::vector<bool>& is_fixed) {
  LayoutKeeper(graph, aliases, is_fixed).run(graph.body);
}

}  // namespace opyard::core::graph
