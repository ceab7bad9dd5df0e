#include "cli/call/literals.hpp"

#include <array>
#include <charconv>
#include <optional>
#include <utility>
#include <vector>

#include "core/ir/literals.hpp"
#include "core/registry/type_check.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "core/tensor/device_names.hpp"
#include "program/formats/npy.hpp"

namespace opyard::cli {
namespace {

using core::TypeKind;
using core::Value;

constexpr std::array<std::pair<std::string_view, DType>, 6> kOtherDTypeNames = {
    {{"short", DType::Int16},
     {"int", DType::Int32},
     {"long", DType::Int64},
     {"half", DType::Float16},
     {"float", DType::Float32},
     {"double", DType::Float64}}};

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

std::string_view without(std::string_view prefix, std::string_view text) {
  return text.starts_with(prefix) ? text.substr(prefix.size()) : text;
}

bool is_enclosed(std::string_view text, char opening, char closing) {
  return text.size() >= 2 && text.front() == opening && text.back() == closing;
}

// A whole number that is too large stays unset: as a float it would quietly lose digits.
oy_value read_number(std::string_view text) {
  if (text == "True" || text == "true") return oy_value_bool(1);
  if (text == "False" || text == "false") return oy_value_bool(0);
  if (!text.starts_with("+-")) text = without("+", text);
  const char* begin = text.data();
  const char* end = begin + text.size();
  int64_t whole = 0;
  if (const auto [stop, error] = std::from_chars(begin, end, whole); stop == end) {
    return error == std::errc() ? oy_value_int(whole) : oy_value{};
  }
  double real = 0;
  const auto [stop, error] = std::from_chars(begin, end, real);
  return stop == end && error == std::errc() ? oy_value_float(real) : oy_value{};
}

oy_value read_dtype(std::string_view name) {
  for (const DType dtype : kNamedDTypes) {
    if (name == to_string(dtype)) return oy_value_dtype(to_c(dtype));
  }
  for (const auto& [other_name, dtype] : kOtherDTypeNames) {
    if (name == other_name) return oy_value_dtype(to_c(dtype));
  }
  return {};
}

oy_value read_memory_format(std::string_view name) {
  for (size_t i = 0; i < core::graph::kMemoryFormats.size(); ++i) {
    if (name == core::graph::kMemoryFormats.at(i)) {
      return oy_value_tagged(OY_TAG_MEMORY_FORMAT, static_cast<int64_t>(i));
    }
  }
  return {};
}

oy_value read_device(std::string_view text) {
  try {
    return oy_value_device(to_c(core::parse_device(text)));
  } catch (const Error&) {
    return {};
  }
}

// Borrows from `text`.
oy_value read_plain(std::string_view text, TypeKind kind) {
  switch (kind) {
    case TypeKind::String:
      if (is_enclosed(text, '"', '"') || is_enclosed(text, '\'', '\'')) {
        text = text.substr(1, text.size() - 2);
      }
      return oy_value_string(text.data(), static_cast<uint32_t>(text.size()));
    case TypeKind::ScalarType:
      return read_dtype(without("torch.", text));
    case TypeKind::MemoryFormat:
      return read_memory_format(without("torch.", text));
    case TypeKind::Layout:
      return without("torch.", text) == "strided"
                 ? oy_value_tagged(OY_TAG_LAYOUT, OY_LAYOUT_STRIDED)
                 : oy_value{};
    case TypeKind::Device:
      return read_device(text);
    default:
      return read_number(text);
  }
}

// At the commas outside brackets. A last one, as in "(3,)", adds no item.
std::vector<std::string_view> split_items(std::string_view text) {
  std::vector<std::string_view> items;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    depth += text[i] == '[' || text[i] == '(' ? 1 : 0;
    depth -= text[i] == ']' || text[i] == ')' ? 1 : 0;
    if (text[i] != ',' || depth != 0) continue;
    items.push_back(trimmed(text.substr(start, i - start)));
    start = i + 1;
  }
  if (!trimmed(text.substr(start)).empty()) items.push_back(trimmed(text.substr(start)));
  return items;
}

}  // namespace

Value LiteralReader::read(std::string_view text, const core::Type& type) {
  switch (type.kind) {
    case TypeKind::Optional:
      return text == "None" ? Value::adopt(oy_value_none()) : read(text, type.elements.front());
    case TypeKind::List:
      return read_list(text, type);
    case TypeKind::Tensor:
      return read_tensor(text);
    default:
      return core::convert(read_plain(text, type.kind), type);
  }
}

Value LiteralReader::read_tensor(std::string_view text) {
  if (const oy_value number = read_number(text); number.tag != OY_TAG_UNSET) {
    return Value::adopt(oy_value_tensor(wrap_number(&core::kHost, Scalar(number)).release()));
  }
  if (text == "-") text = "/dev/stdin";
  auto file = files_.find(text);
  if (file == files_.end()) {
    // Anything that looks like a path gets the file's own error; other words are just no tensor.
    std::error_code ignored;
    const bool looks_like_path =
        !text.starts_with('[') && text.find_first_of("./") != std::string_view::npos;
    if (!looks_like_path && !std::filesystem::is_regular_file(text, ignored)) return {};
    file = files_.emplace(text, loader::read_npy(&core::kHost, text)).first;
  }
  return Value::copy_of(oy_value_tensor(file->second.get()));
}

Value LiteralReader::read_list(std::string_view text, const core::Type& type) {
  const bool bracketed = is_enclosed(text, '[', ']') || is_enclosed(text, '(', ')');
  if (!bracketed && type.length && read_number(text).tag == OY_TAG_INT) {
    return core::convert(read_number(text), type);
  }
  std::vector<Value> items;
  for (const auto item : split_items(bracketed ? text.substr(1, text.size() - 2) : text)) {
    items.push_back(read(item, type.elements.front()));
  }
  return core::convert(Value::list_of(std::move(items)).get(), type);
}

std::string how_to_write(const core::Type& type) {
  switch (type.kind) {
    case TypeKind::Optional:
      return how_to_write(type.elements.front()) + ", or None";
    case TypeKind::List:
      return "a list such as [a,b], where each is " + how_to_write(type.elements.front());
    case TypeKind::Tensor:
      return "a .npy file or a number";
    case TypeKind::Int:
    case TypeKind::SymInt:
      return "a whole number that fits 64 bits";
    case TypeKind::Float:
    case TypeKind::Scalar:
      return "a number";
    case TypeKind::Bool:
    case TypeKind::SymBool:
      return "True or False";
    case TypeKind::ScalarType:
      return "a dtype such as float32, int64 or bool";
    case TypeKind::Device:
      return "a device such as cpu or cuda:1";
    case TypeKind::Layout:
      return "strided";
    case TypeKind::MemoryFormat:
      return "contiguous_format, preserve_format, channels_last or channels_last_3d";
    default:
      return fmt::format("a {}, which the command line cannot give", to_string(type));
  }
}

}  // namespace opyard::cli
