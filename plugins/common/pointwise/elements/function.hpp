// What a pointwise function declares about itself.
#pragma once

#include <array>
#include <cmath>
#include <type_traits>
#include <utility>

#include "common/convert.hpp"
#include "common/dtypes.hpp"
#include "common/wrapping.hpp"

namespace opyard::common::element {

inline constexpr size_t kMaxInputs = 3;
inline constexpr size_t kMaxParameters = 3;

// A function's apply() takes its inputs and then its parameters, all in the arithmetic dtype.
template <size_t kInputCount, Kinds kKindsTaken, size_t kParameterCount = 0>
struct Function {
  static constexpr size_t kInputs = kInputCount;
  static constexpr size_t kParameters = kParameterCount;
  static constexpr Kinds kKinds = kKindsTaken;
  static constexpr bool kPromotesToFloat = false;
  static constexpr bool kDivides = false;  // a backend must refuse an integer 0 as the last input
  static constexpr bool kGivesBool = false;
};

// Integer and bool inputs become the default floating-point dtype.
template <size_t kInputCount>
struct RealFunction : Function<kInputCount, kFloats> {
  static constexpr bool kPromotesToFloat = true;
};

struct Division : Function<2, kNumbers> {
  static constexpr bool kDivides = true;
};

template <size_t kInputCount>
struct Predicate : Function<kInputCount, kAllKinds> {
  static constexpr bool kGivesBool = true;
};

// A loop for each function, dtype and instruction set would take minutes to compile, so the
// functions come in three tiers. One that derives from neither of these is rare.
//
// A basic function has loops for every dtype, and a single number keeps its own precision in its
// arithmetic. The others get all inputs rounded to the promoted dtype, and may then compute
// integers and bools as int64. A frequent function is fast in the dtypes that models use.
struct Basic {};
struct Frequent {};

template <class Function>
inline constexpr bool kIsBasic = std::is_base_of_v<Basic, Function>;

template <class Function>
inline constexpr bool kIsFrequent = std::is_base_of_v<Frequent, Function>;

template <class T>
OPYARD_ELEMENT bool is_nan([[maybe_unused]] T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::isnan(x);
  } else {
    return false;
  }
}

}  // namespace opyard::common::element
