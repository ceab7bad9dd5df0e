// The small value types of a schema: ScalarType, Device, Layout, MemoryFormat, Scalar and int[].
#pragma once

#include <opyard/plugin.h>

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <opyard/cxx/error.hpp>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

namespace opyard {

using IntList = std::span<const int64_t>;

// An oy_dtype packed into one number, so that it can be switched on. A dtype that has no name
// here is still a valid value.
enum class DType : uint32_t {
  Bool = OY_DTYPE_BOOL | 8U << 8U | 1U << 16U,
  UInt8 = OY_DTYPE_UINT | 8U << 8U | 1U << 16U,
  Int8 = OY_DTYPE_INT | 8U << 8U | 1U << 16U,
  Int16 = OY_DTYPE_INT | 16U << 8U | 1U << 16U,
  Int32 = OY_DTYPE_INT | 32U << 8U | 1U << 16U,
  Int64 = OY_DTYPE_INT | 64U << 8U | 1U << 16U,
  Float16 = OY_DTYPE_FLOAT | 16U << 8U | 1U << 16U,
  BFloat16 = OY_DTYPE_BFLOAT | 16U << 8U | 1U << 16U,
  Float32 = OY_DTYPE_FLOAT | 32U << 8U | 1U << 16U,
  Float64 = OY_DTYPE_FLOAT | 64U << 8U | 1U << 16U,
};

inline constexpr std::array kNamedDTypes = {
    DType::Bool,  DType::UInt8,   DType::Int8,     DType::Int16,   DType::Int32,
    DType::Int64, DType::Float16, DType::BFloat16, DType::Float32, DType::Float64};

constexpr DType from_c(oy_dtype dtype) noexcept {
  return DType{dtype.code | uint32_t{dtype.bits} << 8U | uint32_t{dtype.lanes} << 16U};
}

constexpr oy_dtype to_c(DType dtype) noexcept {
  const auto packed = static_cast<uint32_t>(dtype);
  return {static_cast<uint8_t>(packed), static_cast<uint8_t>(packed >> 8U),
          static_cast<uint16_t>(packed >> 16U)};
}

// In bytes, rounded up.
constexpr size_t element_size(DType dtype) noexcept {
  return (size_t{to_c(dtype).bits} * to_c(dtype).lanes + 7) / 8;
}

constexpr bool is_floating(DType dtype) noexcept {
  return to_c(dtype).code == OY_DTYPE_FLOAT || to_c(dtype).code == OY_DTYPE_BFLOAT;
}

// "float32", "bool", "int4x2".
inline std::string to_string(DType dtype) {
  if (dtype == DType::Bool) return "bool";
  constexpr std::array kFamilies = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const oy_dtype parts = to_c(dtype);
  std::string name = parts.code < kFamilies.size() ? kFamilies[parts.code]
                                                   : "code" + std::to_string(parts.code) + "_";
  name += std::to_string(parts.bits);
  if (parts.lanes != 1) name += 'x' + std::to_string(parts.lanes);
  return name;
}

// The dtype whose elements are T. Specialise it for a 16-bit float type of your own.
template <class T>
inline constexpr DType dtype_of = [] {
  static_assert(std::is_arithmetic_v<T>, "specialise opyard::dtype_of for this element type");
  const uint8_t code = std::is_same_v<T, bool>       ? OY_DTYPE_BOOL
                       : std::is_floating_point_v<T> ? OY_DTYPE_FLOAT
                       : std::is_signed_v<T>         ? OY_DTYPE_INT
                                                     : OY_DTYPE_UINT;
  return from_c(oy_dtype{code, sizeof(T) * 8, 1});
}();

struct Device {
  int32_t type = OY_DEVICE_CPU;
  int32_t index = 0;

  static constexpr Device cpu() noexcept { return {OY_DEVICE_CPU, 0}; }
  static constexpr Device meta() noexcept { return {OY_DEVICE_META, 0}; }

  // Reads "cpu", "npu" or "cuda:1".
  static Device parse(const oy_host* host, const std::string& text) {
    oy_device device{};
    check(host->device_parse(text.c_str(), &device));
    return {device.type, device.index};
  }

  friend bool operator==(Device, Device) = default;
};

constexpr Device from_c(oy_device device) noexcept { return {device.type, device.index}; }
constexpr oy_device to_c(Device device) noexcept { return {device.type, device.index}; }

// "cpu", "meta", "cuda:0".
inline std::string to_string(const oy_host* host, Device device) {
  const char* name = host->device_type_name(device.type);
  std::string text = name != nullptr ? name : "device type " + std::to_string(device.type);
  if (device.type > OY_DEVICE_META || device.index != 0) text += ':' + std::to_string(device.index);
  return text;
}

enum class Layout : int64_t { Strided = OY_LAYOUT_STRIDED };

enum class MemoryFormat : int64_t {
  Contiguous = OY_FORMAT_CONTIGUOUS,
  Preserve = OY_FORMAT_PRESERVE,
  ChannelsLast = OY_FORMAT_CHANNELS_LAST,
  ChannelsLast3d = OY_FORMAT_CHANNELS_LAST_3D,
};

// A bool, an integer or a floating-point number that remembers which it is.
class Scalar {
 public:
  Scalar(bool truth) noexcept : value_(oy_value_bool(static_cast<int>(truth))) {}
  template <std::integral T>
  Scalar(T number) noexcept : value_(oy_value_int(static_cast<int64_t>(number))) {}
  template <std::floating_point T>
  Scalar(T number) noexcept : value_(oy_value_float(static_cast<double>(number))) {}
  explicit Scalar(const oy_value& number) noexcept : value_(number) {}

  bool is_bool() const noexcept { return value_.tag == OY_TAG_BOOL; }
  bool is_int() const noexcept { return value_.tag == OY_TAG_INT; }
  bool is_float() const noexcept { return value_.tag == OY_TAG_FLOAT; }

  // A plain cast: the caller checks the range.
  template <class T>
  T to() const noexcept {
    return is_float() ? static_cast<T>(value_.as_float) : static_cast<T>(value_.as_int);
  }

  const oy_value& get() const noexcept { return value_; }

 private:
  oy_value value_;
};

// "[2, 3]".
inline std::string to_string(IntList numbers) {
  std::string text = "[";
  for (const int64_t number : numbers) {
    if (text.size() > 1) text += ", ";
    text += std::to_string(number);
  }
  return text + ']';
}

}  // namespace opyard
