// The C++ types of elements, and conversions between them that are defined for every value.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/fail.hpp"
#include "common/half.hpp"

namespace opyard::common {

template <class... Ts>
struct TypeList {
  static constexpr size_t kSize = sizeof...(Ts);

  template <class T>
  static constexpr bool kHas = (std::is_same_v<T, Ts> || ...);

  template <class T>
  static constexpr size_t index_of() {
    static_assert(kHas<T>, "add this type to the list");
    size_t index = 0;
    (void)((!std::is_same_v<T, Ts> && ++index != 0) && ...);
    return index;
  }
};

using ElementTypes =
    TypeList<bool, uint8_t, int8_t, int16_t, int32_t, int64_t, Half, BFloat16, float, double>;

// Calls `visit(T{})` for the type T of a dtype's elements.
template <class Visit>
[[gnu::always_inline]] inline auto with_element_type(DType dtype, Visit visit) {
  // clang-format off
  switch (dtype) {
    case DType::Float32: return visit(float{});
    case DType::Float64: return visit(double{});
    case DType::Float16: return visit(Half{});
    case DType::BFloat16: return visit(BFloat16{});
    case DType::Int64: return visit(int64_t{});
    case DType::Int32: return visit(int32_t{});
    case DType::Int16: return visit(int16_t{});
    case DType::Int8: return visit(int8_t{});
    case DType::UInt8: return visit(uint8_t{});
    case DType::Bool: return visit(bool{});
  }
  // clang-format on
  fail(OY_NOT_IMPLEMENTED, "the dtype {} is not supported", dtype);
}

// The place of a dtype in ElementTypes.
inline size_t element_index(DType dtype) {
  return with_element_type(dtype, []<class T>(T) { return ElementTypes::index_of<T>(); });
}

// Integers wrap. A float that no integer can hold gives what PyTorch gives on x86: the lowest
// int32 (or int64, for int64 and uint8), which then wraps.
template <class To, class From>
OPYARD_ELEMENT To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (ShortFloat<From>) {
    return convert<To>(value.to_float());
  } else if constexpr (ShortFloat<To>) {
    return To::from_float(static_cast<float>(value));
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                       !std::is_same_v<To, bool>) {
    using Wide = std::conditional_t<sizeof(To) == 8 || std::is_unsigned_v<To>, int64_t, int32_t>;
    constexpr auto kLimit = static_cast<From>(uint64_t{1} << (8 * sizeof(Wide) - 1));
    const From above = value > -kLimit ? value : -kLimit;
    return static_cast<To>(static_cast<Wide>(above < kLimit ? above : -kLimit));
  } else {
    return static_cast<To>(value);
  }
}

template <class To>
[[gnu::always_inline]] inline To convert_scalar(const Scalar& number) {
  return number.is_float() ? convert<To>(number.to<double>()) : convert<To>(number.to<int64_t>());
}

}  // namespace opyard::common
