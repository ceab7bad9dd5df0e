#include <algorithm>
#include <array>

#include "core/schema/schema.hpp"

namespace opyard::core {
namespace {

// `add_`, or one of Python's augmented assignments such as `__iadd__`.
bool has_in_place_name(std::string_view name) {
  constexpr auto kAssignments = std::to_array<std::string_view>(
      {"add", "sub", "mul", "div", "mod", "pow", "lshift", "rshift", "and", "xor", "or"});
  if (name.size() < 5 || !name.starts_with("__") || !name.ends_with("__")) {
    return name.ends_with('_');
  }
  return name[2] == 'i' &&
         std::ranges::find(kAssignments, name.substr(3, name.size() - 5)) != kAssignments.end();
}

bool is_out(const Parameter& argument) { return argument.keyword_only && argument.is_written(); }

bool is_scratch(const Parameter& argument) {
  return is_out(argument) && argument.name.starts_with("_scratch_");
}

}  // namespace

SchemaKind kind_of(const Schema& schema) {
  const std::vector<Parameter>& arguments = schema.arguments;
  if (std::ranges::none_of(arguments, &Parameter::is_written)) return SchemaKind::Functional;
  if (std::ranges::any_of(arguments, is_scratch)) return SchemaKind::Scratch;
  if (std::ranges::any_of(arguments, is_out)) return SchemaKind::Out;
  if (arguments.front().is_written() && has_in_place_name(schema.name.base)) {
    return SchemaKind::InPlace;
  }
  // torchgen overlooks a written `self` here, as in `set_data(Tensor(a!) self, Tensor new_data)`.
  const bool writes_others = std::ranges::any_of(arguments, [](const Parameter& argument) {
    return argument.is_written() && argument.name != "self";
  });
  return writes_others ? SchemaKind::Mutable : SchemaKind::Functional;
}

std::string_view to_string(SchemaKind kind) {
  switch (kind) {
    case SchemaKind::Functional:
      return "functional";
    case SchemaKind::InPlace:
      return "inplace";
    case SchemaKind::Out:
      return "out";
    case SchemaKind::Mutable:
      return "mutable";
    case SchemaKind::Scratch:
      return "scratch";
  }
  return "";
}

bool holds_tensors(const Type& type) {
  return type.kind == TypeKind::Tensor || std::ranges::any_of(type.elements, holds_tensors);
}

bool is_purely_functional(const Schema& schema) {
  const auto is_view = [](const Parameter& result) {
    return !result.alias.empty() && !result.is_written();
  };
  return !schema.results.empty() && std::ranges::none_of(schema.results, is_view) &&
         std::ranges::none_of(schema.arguments, &Parameter::is_written);
}

std::optional<size_t> written_argument(const Schema& schema, const Parameter& result) {
  if (!result.is_written() || result.alias == "!") return std::nullopt;
  const auto found = std::ranges::find(schema.arguments, result.alias, &Parameter::alias);
  if (found == schema.arguments.end()) return std::nullopt;
  return found - schema.arguments.begin();
}

}  // namespace opyard::core
