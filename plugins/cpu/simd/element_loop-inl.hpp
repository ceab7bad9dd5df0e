// The plain loop of one of common::element::Functions, which the compiler vectorises where it can.
// Highway includes this once for each target.
#if defined(OPYARD_ELEMENT_LOOP_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef OPYARD_ELEMENT_LOOP_INL
#undef OPYARD_ELEMENT_LOOP_INL
#else
#define OPYARD_ELEMENT_LOOP_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>

#include "common/pointwise/elements/function.hpp"

HWY_BEFORE_NAMESPACE();
namespace opyard::cpu::HWY_NAMESPACE {

template <class Function, class T>
using ResultOf = std::conditional_t<Function::kGivesBool, bool, T>;

template <class Function, class T, size_t... kInput, size_t... kParameter>
[[gnu::always_inline]] inline void apply_to_each(
    ResultOf<Function, T>* out, const void* const* inputs,
    [[maybe_unused]] const Scalar* parameters, int64_t count,
    std::index_sequence<kInput...> /*inputs*/, std::index_sequence<kParameter...> /*parameters*/) {
  const std::array in = {static_cast<const T*>(inputs[kInput])...};
  [[maybe_unused]] const std::array<T, sizeof...(kParameter)> numbers = {
      common::convert_scalar<T>(parameters[kParameter])...};
#pragma omp simd
  for (int64_t i = 0; i < count; ++i)
    out[i] = Function::apply(in[kInput][i]..., numbers[kParameter]...);
}

template <class Function, class T>
void element_loop(void* out, const void* const* inputs, const Scalar* parameters, int64_t count) {
  if constexpr (Function::kDivides && std::is_integral_v<T>) {
    const auto* divisors = static_cast<const T*>(inputs[Function::kInputs - 1]);
    if (std::find(divisors, divisors + count, 0) != divisors + count) {
      common::fail(OY_INVALID_ARGUMENT, "integer division by zero: the divisor holds a 0 as {}",
                   dtype_of<T>);
    }
  }
  apply_to_each<Function, T>(static_cast<ResultOf<Function, T>*>(out), inputs, parameters, count,
                             std::make_index_sequence<Function::kInputs>(),
                             std::make_index_sequence<Function::kParameters>());
}

template <class Function, class T>
inline constexpr bool kTakes = (common::kind_of(dtype_of<T>) & Function::kKinds) != 0;

}  // namespace opyard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
