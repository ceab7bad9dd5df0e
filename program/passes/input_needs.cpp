#include "program/passes/input_needs.hpp"

#include <algorithm>
#include <set>

#include "program/model/example_strides.hpp"
#include "program/model/footprint.hpp"
#include "program/passes/aliases.hpp"
#include "program/passes/layouts.hpp"

namespace opyard::core::graph {
namespace {

using Reach = InputNeeds::Reach;

// Larger footprints are not compared element by element.
constexpr int64_t kMostPlaces = int64_t{1} << 26;

void append_example_ints(const Graph& graph, const Operand& operand, std::vector<int64_t>& ints) {
  for (const Operand& item : operand.items) append_example_ints(graph, item, ints);
  if (operand.kind == Operand::Kind::Computed) {
    ints.push_back(graph.values[operand.value].example_number);
  }
  if (operand.kind != Operand::Kind::Constant) return;
  const oy_value& value = operand.constant->get();
  if (value.tag == OY_TAG_INT) ints.push_back(value.as_int);
  if (value.tag == OY_TAG_INT_LIST)
    ints.insert(ints.end(), value.as_ints, value.as_ints + value.count);
  if (value.tag != OY_TAG_LIST) return;
  for (const oy_value& item : items_of(value)) append_example_ints(graph, Operand::of(item), ints);
}

// An argument's numbers in the export. None has none.
std::vector<int64_t> example_ints(const Graph& graph, const Node& node, std::string_view name) {
  std::vector<int64_t> ints;
  if (const Operand* operand = find_argument(node, name))
    append_example_ints(graph, *operand, ints);
  return ints;
}

Reach reach_within(const Example& input, const Example& view) {
  const int64_t own = reach_of(input.sizes, input.strides);
  const int64_t viewed = reach_of(view.sizes, view.strides);
  if (viewed == 0) return Reach::Elements;
  if (view.storage_offset < input.storage_offset || input.storage_offset < 0) return Reach::Storage;
  const int64_t start = view.storage_offset - input.storage_offset;
  if (start > own - viewed) return Reach::Storage;
  if (is_dense(input)) return Reach::Elements;
  const auto count_of = [](const Example& each) {
    return measure(Tensor::describe(each.sizes, DType::UInt8, each.strides)).numel;
  };
  if (std::max({own, count_of(input), count_of(view)}) > kMostPlaces) return Reach::Gaps;
  std::vector<bool> is_element(own);
  any_place(input.sizes, input.strides, 0, [&](int64_t place) {
    is_element[place] = true;
    return false;
  });
  const auto is_gap = [&](int64_t place) { return !is_element[place]; };
  return any_place(view.sizes, view.strides, start, is_gap) ? Reach::Gaps : Reach::Elements;
}

// Follows the storages of the inputs through the graph as it ran in the export.
class StorageFollower {
 public:
  StorageFollower(const Program& program, const Aliases& aliases, std::vector<InputNeeds>& needs)
      : program_(program),
        graph_(program.graph),
        aliases_(aliases),
        needs_(needs),
        inputs_in_(graph_.values.size()),
        lost_offsets_(graph_.values.size()) {
    for (size_t i = 0; i < program.inputs.size(); ++i) {
      for_each_value(program.inputs[i].operand, [&](ValueId value) { inputs_in_[value] = {i}; });
    }
  }

  void visit(const Node& node) {
    const std::optional<ValueId> self = self_of(node);
    if (self && reads_raw(node) && !only_changes_dtype(node, *self)) {
      for (const size_t input : inputs_in_[*self]) note_raw_read(node, *self, input);
    }
    for_each_result(node, [&](ValueId result) {
      if (self && copies_storage(node)) {
        pass_on(*self, result);
        lost_offsets_[result] = offset_of(*self) - recorded_offset_of(result);
      }
      for (const ValueId base : aliases_.bases(result)) {
        if (was_copy(node, base, result)) continue;
        pass_on(base, result);
        if (example_ints(graph_, node, "storage_offset").empty())
          lost_offsets_[result] = lost_offsets_[base];
      }
    });
  }

 private:
  // The export records 0 for the result of a scatter, which really keeps its source's offset. These
  // are unsigned so that those of a damaged file wrap.
  uint64_t offset_of(ValueId value) const {
    return recorded_offset_of(value) + lost_offsets_[value];
  }
  uint64_t recorded_offset_of(ValueId value) const {
    const std::optional<Example>& example = graph_.values[value].example;
    return example ? static_cast<uint64_t>(example->storage_offset) : 0;
  }

  void pass_on(ValueId from, ValueId to) {
    inputs_in_[to].insert(inputs_in_[from].begin(), inputs_in_[from].end());
  }

  bool was_copy(const Node& node, ValueId source, ValueId result) const {
    const ValueInfo& before = graph_.values[source];
    const ValueInfo& after = graph_.values[result];
    if (!before.example || !after.example) return false;
    if (before.dtype != after.dtype) return !reads_raw(node);
    return views_or_copies(node) && looks_new(*after.example) && !looks_new(*before.example);
  }

  // To one of the same size, which any strides and offset allow.
  bool only_changes_dtype(const Node& node, ValueId self) const {
    if (node.op != "aten::view.dtype") return false;
    const auto bytes_of = [&](ValueId value) { return element_size(graph_.values[value].dtype); };
    bool has_same_size = false;
    for_each_result(node, [&](ValueId each) { has_same_size = bytes_of(each) == bytes_of(self); });
    return has_same_size;
  }

  void note_raw_read(const Node& node, ValueId self, size_t input) {
    InputNeeds& needs = needs_[input];
    needs.reach = std::max(needs.reach, Reach::Elements);
    if (!node.op.starts_with("aten::as_strided")) {
      needs.pins_offset |= node.op.ends_with("storage_offset") || node.op == "aten::view.dtype";
      return;
    }
    const std::vector<int64_t> offset = example_ints(graph_, node, "storage_offset");
    needs.pins_offset |= !offset.empty();
    const ValueInfo& source = graph_.values[self];
    const ValueInfo& whole = graph_.values[program_.inputs[input].operand.value];
    if (!source.example || !whole.example || source.dtype != whole.dtype) return;
    const Example view{
        .sizes = example_ints(graph_, node, "size"),
        .strides = example_ints(graph_, node, "stride"),
        .storage_offset = offset.empty() ? static_cast<int64_t>(offset_of(self)) : offset[0]};
    // A size that depends on data has only a guess for an example.
    const auto is_negative = [](int64_t number) { return number < 0; };
    if (view.sizes.size() != view.strides.size() || std::ranges::any_of(view.sizes, is_negative) ||
        std::ranges::any_of(view.strides, is_negative)) {
      return;
    }
    needs.reach = std::max(needs.reach, reach_within(*whole.example, view));
  }

  const Program& program_;
  const Graph& graph_;
  const Aliases& aliases_;
  std::vector<InputNeeds>& needs_;
  std::vector<std::set<size_t>>
      inputs_in_;  // by value: those whose storage it has, or a copy of it
  std::vector<uint64_t> lost_offsets_;
};

}  // namespace

std::vector<InputNeeds> find_input_needs(const Program& program, const Aliases& aliases) {
  std::vector<InputNeeds> needs(program.inputs.size());
  for (size_t i = 0; i < needs.size(); ++i) {
    for_each_value(program.inputs[i].operand, [&](ValueId value) {
      needs[i].is_written = aliases.written[value];
      needs[i].is_returned = aliases.in_outputs[value];
      needs[i].is_written_in_place =
          aliases.written[value] &&
          std::ranges::count(program.outputs, value, &Output::written_to) == 0;
    });
  }
  StorageFollower follower(program, aliases, needs);
  for_each_node(program.graph.body, [&](const Node& node) { follower.visit(node); });
  return needs;
}

}  // namespace opyard::core::graph
