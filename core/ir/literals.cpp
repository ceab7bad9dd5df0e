#include "core/ir/literals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <opyard/cxx/tensor.hpp>

#include "core/schema/schema.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core::graph {
namespace {

std::string float_text(double number) {
  const std::string text = fmt::format("{}", number);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

std::string list_text(const oy_value& list) {
  std::vector<std::string> items;
  for (const oy_value& item : items_of(list)) items.push_back(literal_text(item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace

std::optional<oy_value> named_literal(std::string_view word) {
  if (word == "None") return oy_value_none();
  if (word == "True" || word == "False") return oy_value_bool(static_cast<int>(word == "True"));
  if (word == "inf" || word == "nan")
    return oy_value_float(word == "inf" ? HUGE_VAL : std::nan(""));
  if (word == "strided") return oy_value_tagged(OY_TAG_LAYOUT, OY_LAYOUT_STRIDED);
  for (const DType dtype : kNamedDTypes) {
    if (word == to_string(dtype)) return oy_value_dtype(to_c(dtype));
  }
  const auto* format = std::ranges::find(kMemoryFormats, word);
  if (format == kMemoryFormats.end()) return std::nullopt;
  return oy_value_tagged(OY_TAG_MEMORY_FORMAT, format - kMemoryFormats.begin());
}

std::string literal_text(const oy_value& value) {
  switch (value.tag) {
    case OY_TAG_BOOL:
      return value.as_int != 0 ? "True" : "False";
    case OY_TAG_INT:
      return std::to_string(value.as_int);
    case OY_TAG_FLOAT:
      return float_text(value.as_float);
    case OY_TAG_DTYPE:
      return to_string(from_c(value.as_dtype));
    case OY_TAG_DEVICE:
      return fmt::format("device(\"{}\")", to_string(&kHost, from_c(value.as_device)));
    case OY_TAG_LAYOUT:
      return "strided";
    case OY_TAG_MEMORY_FORMAT:
      return std::string(kMemoryFormats.at(value.as_int));
    case OY_TAG_TENSOR:
      return fmt::format("tensor({})", literal_text(unwrapped(value)));
    case OY_TAG_STRING:
      return default_to_string({.type = {TypeKind::String},
                                .default_value = {{std::string(value.as_string, value.count)}}});
    case OY_TAG_INT_LIST:
      return fmt::format("[{}]", fmt::join(std::span(value.as_ints, value.count), ", "));
    case OY_TAG_LIST:
      return list_text(value);
    default:
      return "None";
  }
}

std::string operand_text(const Operand& operand,
                         const std::function<std::string(ValueId)>& name_of) {
  if (operand.kind == Operand::Kind::Constant) return literal_text(operand.constant->get());
  if (operand.kind == Operand::Kind::Computed) return name_of(operand.value);
  std::vector<std::string> items;
  items.reserve(operand.items.size());
  for (const Operand& item : operand.items) items.push_back(operand_text(item, name_of));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

oy_value unwrapped(const oy_value& constant) {
  if (constant.tag != OY_TAG_TENSOR) return constant;
  const void* data = constant.as_tensor->data;
  const DType dtype = from_c(constant.as_tensor->dtype);
  if (dtype == DType::Float64) return oy_value_float(*static_cast<const double*>(data));
  if (dtype == DType::Int64) return oy_value_int(*static_cast<const int64_t*>(data));
  return oy_value_bool(static_cast<int>(*static_cast<const bool*>(data)));
}

}  // namespace opyard::core::graph
