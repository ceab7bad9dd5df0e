// Which pointwise loops are compiled for each instruction set, and the rest.
#pragma once

#include <span>
#include <type_traits>

#include "common/pointwise/functions.hpp"
#include "cpu/kept.hpp"
#include "cpu/simd/loops.hpp"

namespace opyard::cpu {

template <class Function, class T>
inline constexpr bool kHasTunedLoop =
    common::element::kIsBasic<Function>
        ? !common::ShortFloat<T>
        : common::element::kIsFrequent<Function> &&
              (std::is_same_v<T, float> || std::is_same_v<T, int64_t> || std::is_same_v<T, bool>);

template <class Function>
consteval bool keeps_function() {
  if constexpr (kIsSelected) {
    return common::element::kOperators.has_user<Function>([](const char* op) { return keeps(op); });
  }
  return true;
}

template <class Function, class T>
inline constexpr bool kKeepsLoop = keeps_function<Function>() && computes_in(dtype_of<T>);

// As Loops::map. Where a function has no loop for an integer dtype or bool, that of int64 serves.
std::span<const ByDType<Loops::Map>> portable_pointwise_loops();

}  // namespace opyard::cpu
