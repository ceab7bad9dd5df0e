// The small types of PyTorch's export schema, whose enums are numbered in a way of their own.
#pragma once

#include <optional>
#include <opyard/cxx/types.hpp>
#include <vector>

#include "core/ir/graph.hpp"
#include "program/formats/json_tree.hpp"

namespace opyard::loader {

DType read_dtype(const JsonValue& json);
void require_strided(const JsonValue& layout);

// A member of a union, such as `"as_int": 3`, or an item of a list whose items are of `kind`.
// Nothing if that is no kind of constant. Text is borrowed from the tree, and so are the digits of
// an int that does not fit 64 bits.
std::optional<oy_value> read_constant(std::string_view kind, const JsonValue& json);

// A SymInt as text for parse_expression().
std::string read_formula(const JsonValue& sym_int);
// A SymInt's value in the export, and the same for a list.
int64_t read_example(const JsonValue& sym_int);
std::vector<int64_t> read_example_sizes(const JsonValue& list);
core::graph::Example read_tensor_example(const JsonValue& meta);
// A list of SymInt, with -1 for each that is symbolic.
std::vector<int64_t> read_sizes(const JsonValue& list);

}  // namespace opyard::loader
