#include "cli/report/values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <opyard/cxx/value.hpp>

#include "core/ir/literals.hpp"
#include "core/support/abi.hpp"
#include "core/support/json.hpp"
#include "core/tensor/value.hpp"

namespace opyard::cli {
namespace {

using core::Json;
using core::graph::kMemoryFormats;

constexpr int64_t kElementsShownInFull = 200;
constexpr int64_t kEdge = 3;

float from_float16(uint16_t bits) {
  const int exponent = (bits >> 10) & 0x1F;
  const int fraction = bits & 0x3FF;
  float magnitude = std::ldexp(static_cast<float>(fraction + 0x400), exponent - 25);
  if (exponent == 0) magnitude = std::ldexp(static_cast<float>(fraction), -24);
  if (exponent == 0x1F) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

template <class T>
T load(const Tensor& tensor, int64_t offset) {
  return static_cast<const T*>(tensor.data())[offset];
}

Scalar element_at(const Tensor& tensor, int64_t offset) {
  switch (tensor.dtype()) {
    case DType::Bool:
      return load<uint8_t>(tensor, offset) != 0;
    case DType::UInt8:
      return load<uint8_t>(tensor, offset);
    case DType::Int8:
      return load<int8_t>(tensor, offset);
    case DType::Int16:
      return load<int16_t>(tensor, offset);
    case DType::Int32:
      return load<int32_t>(tensor, offset);
    case DType::Int64:
      return load<int64_t>(tensor, offset);
    case DType::Float16:
      return from_float16(load<uint16_t>(tensor, offset));
    case DType::BFloat16:
      return std::bit_cast<float>(uint32_t{load<uint16_t>(tensor, offset)} << 16U);
    case DType::Float32:
      return load<float>(tensor, offset);
    case DType::Float64:
      return load<double>(tensor, offset);
  }
  core::fail(OY_NOT_IMPLEMENTED, "cannot print a {} tensor.", to_string(tensor.dtype()));
}

// With the fewest digits that read back as the same number.
std::string number_as_text(const Scalar& number, bool is_narrow = false) {
  if (number.is_bool()) return number.to<bool>() ? "True" : "False";
  if (number.is_int()) return std::to_string(number.to<int64_t>());
  if (std::isnan(number.to<double>())) return "nan";
  return is_narrow ? fmt::format("{}", number.to<float>()) : fmt::format("{}", number.to<double>());
}

// JSON has no numbers for these, so they are spelt as in PyTorch's exported programs.
Json number_as_json(const Scalar& number) {
  if (number.is_bool()) return number.to<bool>();
  if (number.is_int()) return number.to<int64_t>();
  const auto real = number.to<double>();
  if (std::isfinite(real)) return real;
  return std::isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity";
}

std::string elements_as_text(const Tensor& tensor, int64_t dim, int64_t offset) {
  if (dim == tensor.dim()) {
    return number_as_text(element_at(tensor, offset), tensor.dtype() != DType::Float64);
  }
  const int64_t size = tensor.size(dim);
  const bool elided = tensor.numel() > kElementsShownInFull && size > 2 * kEdge;
  const std::string separator = dim + 1 == tensor.dim() ? ", " : ",\n" + std::string(dim + 1, ' ');
  std::string text = "[";
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) text += separator;
    if (elided && i == kEdge) {
      text += "..." + separator;
      i = size - kEdge;
    }
    text += elements_as_text(tensor, dim + 1, offset + (i * tensor.stride(dim)));
  }
  return text + ']';
}

Json elements_as_json(const Tensor& tensor, int64_t dim, int64_t offset) {
  if (dim == tensor.dim()) return number_as_json(element_at(tensor, offset));
  Json list = Json::list();
  for (int64_t i = 0; i < tensor.size(dim); ++i) {
    list.add(elements_as_json(tensor, dim + 1, offset + (i * tensor.stride(dim))));
  }
  return list;
}

bool has_data(const Tensor& tensor) { return tensor.device() != Device::meta(); }

Json with_tensor(Json object, const Tensor& tensor, bool with_data) {
  object.set("dtype", to_string(tensor.dtype()));
  object.set("shape", Json::list(tensor.sizes()));
  if (with_data && has_data(tensor)) {
    object.set("values", tensor.numel() > 0 ? elements_as_json(tensor, 0, 0) : Json::list());
  }
  return object;
}

std::string summarise(const Tensor& tensor) {
  return fmt::format("{} {}{}", to_string(tensor.dtype()), to_string(tensor.sizes()),
                     has_data(tensor) ? "" : " on meta");
}

}  // namespace

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits.at(unit));
}

std::string value_as_text(const oy_value& value) {
  switch (value.tag) {
    case OY_TAG_NONE:
      return "None";
    case OY_TAG_TENSOR: {
      const auto tensor = value_as<Tensor>(value);
      const bool shows_data = has_data(tensor) && tensor.numel() > 0;
      return summarise(tensor) + (shows_data ? '\n' + elements_as_text(tensor, 0, 0) : "");
    }
    case OY_TAG_DTYPE:
      return to_string(value_as<DType>(value));
    case OY_TAG_DEVICE:
      return to_string(&core::kHost, value_as<Device>(value));
    case OY_TAG_LAYOUT:
      return value.as_int == OY_LAYOUT_STRIDED ? "strided" : std::to_string(value.as_int);
    case OY_TAG_MEMORY_FORMAT:
      return static_cast<uint64_t>(value.as_int) < kMemoryFormats.size()
                 ? std::string(kMemoryFormats.at(value.as_int))
                 : std::to_string(value.as_int);
    case OY_TAG_STRING:
      return value_as<std::string>(value);
    case OY_TAG_INT_LIST:
      return to_string(value_as<IntList>(value));
    case OY_TAG_LIST:
      return value_as_json(value, true).on_one_line();
    default:
      return number_as_text(Scalar(value));
  }
}

Json value_as_json(const oy_value& value, bool with_data) {
  switch (value.tag) {
    case OY_TAG_NONE:
      return {};
    case OY_TAG_TENSOR:
      return with_tensor(Json::object(), value_as<Tensor>(value), with_data);
    case OY_TAG_DTYPE:
    case OY_TAG_DEVICE:
    case OY_TAG_LAYOUT:
    case OY_TAG_MEMORY_FORMAT:
    case OY_TAG_STRING:
      return value_as_text(value);
    case OY_TAG_INT_LIST:
      return value_as<std::vector<int64_t>>(value);
    case OY_TAG_LIST: {
      Json list = Json::list();
      for (const oy_value& item : core::items_of(value)) {
        list.add(value_as_json(item, with_data));
      }
      return list;
    }
    default:
      return number_as_json(Scalar(value));
  }
}

Json named_value_as_json(const std::string& name, const oy_value& value, bool with_data) {
  if (value.tag == OY_TAG_TENSOR) {
    return with_tensor(Json::object({{"name", name}}), value_as<Tensor>(value), with_data);
  }
  return Json::object({{"name", name}, {"value", value_as_json(value, with_data)}});
}

}  // namespace opyard::cli
