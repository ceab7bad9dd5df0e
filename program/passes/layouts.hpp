// A fused kernel may give its results other strides than its pattern does, such as channels last.
// Most operators take any strides. These functions look after the rest.
#pragma once

#include <optional>
#include <vector>

#include "program/passes/aliases.hpp"

namespace opyard::core::graph {

// The value that is a call's first argument.
std::optional<ValueId> self_of(const Node& node);

// These three say what a call does with that argument.
// It addresses its storage, or asks where in that it lies.
bool reads_raw(const Node& node);
// It gives a view or a copy, as the strides allow.
bool views_or_copies(const Node& node);
// It gives a copy of the whole storage, with the same strides and offset.
bool copies_storage(const Node& node);

// By value: whether reads_raw() is true of a node that gets its storage, or a copy of that.
std::vector<bool> find_read_raw(const Graph& graph, const Aliases& aliases);

// Whether the export cannot say how it is laid out, since its sizes depend on data. Nothing could
// put such a value's strides back, so neither it nor what it is made from may get others.
bool has_unknown_layout(const ValueInfo& value);

// By value. Take them before any fusion.
struct LayoutMarks {
  LayoutMarks(const Graph& graph, const Aliases& aliases);

  // Its strides may decide between a view and a copy, where a write or the caller can tell. The
  // export's are not sure enough for that: they say nothing of a size that turns out to be 1.
  std::vector<bool> is_decisive;
  std::vector<bool> is_fixed;  // it must be laid out as in the export
  std::vector<bool> is_read_raw;
};

// Sets Node::to_reorder wherever a fixed layout may not come about by itself.
void keep_layouts(Program& program, const Aliases& aliases, const LayoutMarks& marks);

}  // namespace opyard::core::graph
