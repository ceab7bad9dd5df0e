#include "program/formats/pt2_types.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace opyard::loader {
namespace {

constexpr int64_t kStrided = 7;

double read_float(const JsonValue& json) {
  if (!json.is_text()) return json.as_float();
  if (json.as_text() == "NaN") return std::nan("");
  if (json.as_text() == "Infinity") return HUGE_VAL;
  if (json.as_text() != "-Infinity") json.refuse("should be a number");
  return -HUGE_VAL;
}

int64_t read_memory_format(const JsonValue& json) {
  constexpr std::array kFormats = {OY_FORMAT_CONTIGUOUS, OY_FORMAT_CHANNELS_LAST,
                                   OY_FORMAT_CHANNELS_LAST_3D, OY_FORMAT_PRESERVE};
  if (json.as_int() < 1 || json.as_int() > 4) json.refuse("is no memory format");
  return kFormats.at(json.as_int() - 1);
}

}  // namespace

DType read_dtype(const JsonValue& json) {
  using enum DType;
  constexpr std::array kFirstEight = {UInt8, Int8, Int16, Int32, Int64, Float16, Float32, Float64};
  const int64_t number = json.as_int();
  if (number >= 1 && number <= 8) return kFirstEight.at(number - 1);
  if (number == 12) return Bool;
  if (number == 13) return BFloat16;
  const char* family = number >= 9 && number <= 11                    ? "a complex"
                       : number >= 29 && number <= 33                 ? "a float8"
                       : number == 28 || number == 34 || number == 35 ? "a wide unsigned"
                                                                      : "an unknown";
  json.refuse(fmt::format("is {} dtype ({}), which opyard cannot run", family, number));
}

void require_strided(const JsonValue& layout) {
  if (layout.as_int() != kStrided) layout.refuse("is not strided, and opyard runs no other layout");
}

std::optional<oy_value> read_constant(std::string_view kind, const JsonValue& json) {
  if (kind == "as_none") return oy_value_none();
  if (const std::string* digits = kind == "as_int" ? json.wide_digits() : nullptr) {
    return oy_value_string(digits->data(), static_cast<uint32_t>(digits->size()));
  }
  if (kind == "as_int") return oy_value_int(json.as_int());
  if (kind == "as_bool") return oy_value_bool(static_cast<int>(json.as_bool()));
  if (kind == "as_float") return oy_value_float(read_float(json));
  if (kind == "as_scalar_type") return oy_value_dtype(to_c(read_dtype(json)));
  // Whichever it was, a run puts its own in its place.
  if (kind == "as_device") return oy_value_device(to_c(Device::cpu()));
  if (kind == "as_string") {
    return oy_value_string(json.as_text().data(), static_cast<uint32_t>(json.as_text().size()));
  }
  if (kind == "as_memory_format") {
    return oy_value_tagged(OY_TAG_MEMORY_FORMAT, read_memory_format(json));
  }
  if (kind != "as_layout") return std::nullopt;
  require_strided(json);
  return oy_value_tagged(OY_TAG_LAYOUT, OY_LAYOUT_STRIDED);
}

std::vector<int64_t> read_sizes(const JsonValue& list) {
  std::vector<int64_t> sizes;
  for (const JsonValue& item : list.items(OY_MAX_DIMS, "dimensions")) {
    const JsonValue size = item.only_member();
    sizes.push_back(size.key() == "as_expr" ? -1 : size.as_int());
    if (size.key() != "as_expr" && sizes.back() < 0) size.refuse("is negative");
  }
  return sizes;
}

std::string read_formula(const JsonValue& sym_int) {
  const JsonValue size = sym_int.only_member();
  return size.key() == "as_expr" ? size["expr_str"].as_text()
                                 : std::to_string(read_example(sym_int));
}

int64_t read_example(const JsonValue& sym_int) {
  const JsonValue size = sym_int.only_member();
  const std::optional<JsonValue> hint = size.key() == "as_expr" ? size.find("hint") : sym_int;
  if (!hint) return 2;  // an unbacked size has none
  const JsonValue number = hint->only_member();
  return number.wide_digits() != nullptr ? INT64_MAX : number.as_int();
}

std::vector<int64_t> read_example_sizes(const JsonValue& list) {
  std::vector<int64_t> sizes = read_sizes(list);
  std::ranges::transform(list.items(), sizes.begin(), read_example);
  return sizes;
}

core::graph::Example read_tensor_example(const JsonValue& meta) {
  core::graph::Example example{read_example_sizes(meta["sizes"]),
                               read_example_sizes(meta["strides"])};
  if (example.strides.size() != example.sizes.size())
    meta.refuse("has not as many strides as sizes");
  if (const std::optional<JsonValue> offset = meta.find("storage_offset")) {
    example.storage_offset = read_example(*offset);
  }
  for (const JsonValue& item : meta["sizes"].items()) {
    const JsonValue size = item.only_member();
    if (size.key() != "as_expr") continue;
    example.is_static = false;
    if (!size.find("hint")) example.strides.clear();
  }
  return example;
}

}  // namespace opyard::loader
