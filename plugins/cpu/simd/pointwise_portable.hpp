// Which pointwise loops are compiled for each instruction set, and the rest.
#pragma once

#include <span>
#include <type_traits>

#include "common/elements.hpp"
#include "cpu/simd/loop_uses.hpp"
#include "cpu/simd/loops.hpp"

namespace opyard::cpu {

template <class Function, class T>
inline constexpr bool kHasTunedLoop =
    common::element::kIsBasic<Function>
        ? !common::ShortFloat<T>
        : !common::element::kIsRare<Function> &&
              (std::is_same_v<T, float> || std::is_same_v<T, int64_t> || std::is_same_v<T, bool>);

template <class Function, class T>
inline constexpr bool kKeepsLoop = loop_uses::kKeepsFunction<Function> && computes_in(dtype_of<T>);

// As Loops::map. Where a function has no loop for an integer dtype or bool, that of int64 serves.
std::span<const ByDType<Loops::Map>> portable_pointwise_loops();

}  // namespace opyard::cpu
