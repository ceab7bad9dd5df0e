// What this build of the plugin keeps: everything, unless opyard_add_selected_cpu() makes it.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <type_traits>

#include "common/dtypes.hpp"
#include "common/fail.hpp"

#ifdef OPYARD_CPU_IS_SELECTED
#include <selection.hpp>
#endif

namespace opyard::cpu {

// Both builds share some objects, so what differs between them has a namespace of its own.
#ifdef OPYARD_CPU_IS_SELECTED
inline namespace selected {

inline constexpr bool kIsSelected = true;
inline constexpr bool kKeepsFused = OPYARD_CPU_KEEPS_FUSED != 0;

// `op` lacks its "aten::". The runtime itself calls the first three, whatever the program.
constexpr bool keeps(std::string_view op) {
  if (op == "copy_" || op == "fill_.Scalar" || op == "_local_scalar_dense") return true;
  return std::ranges::any_of(opyard_selection::kOperators, [op](std::string_view each) {
    return each.starts_with("aten::") && each.substr(6) == op;
  });
}

constexpr bool keeps(DType dtype) {
  return std::ranges::count(opyard_selection::kDTypes, dtype) > 0;
}
#else
inline namespace whole {

inline constexpr bool kIsSelected = false;
inline constexpr bool kKeepsFused = true;

constexpr bool keeps(std::string_view /*op*/) { return true; }
constexpr bool keeps(DType /*dtype*/) { return true; }
#endif

constexpr bool keeps_any(std::initializer_list<std::string_view> ops) {
  return std::ranges::any_of(ops, [](std::string_view op) { return keeps(op); });
}

// Narrow dtypes are computed in wider ones.
constexpr bool computes_in(DType dtype) {
  return std::ranges::any_of(kNamedDTypes, [dtype](DType kept) {
    const bool is_narrow = element_size(kept) < 4;
    const bool widens = is_floating(kept)
                            ? is_narrow && dtype == DType::Float32
                            : dtype == DType::Int64 || (is_narrow && dtype == DType::Int32);
    return keeps(kept) && (kept == dtype || widens);
  });
}

// Plain numbers and random ones come in these four.
constexpr bool converts(DType dtype) {
  return computes_in(dtype) || dtype == DType::Bool || dtype == DType::Int64 ||
         dtype == DType::Float32 || dtype == DType::Float64;
}

}  // namespace

template <class... Args>
[[noreturn]] void left_out(Args... /*arguments*/) {
  common::fail(OY_NOT_IMPLEMENTED,
               "this cpu plugin was built for a selection that has no such call. Its dtype may be "
               "another than the programs have. Add it to the selection, or load the whole plugin");
}

// Nothing refers to a loop that is not kept, so it is not compiled.
template <class... Args>
consteval auto kept_if(bool is_kept, void (*loop)(Args...)) -> void (*)(Args...) {
  return is_kept ? loop : left_out<Args...>;
}

}  // namespace opyard::cpu
