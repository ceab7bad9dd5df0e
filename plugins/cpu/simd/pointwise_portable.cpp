// The loops of common::element::Functions that are compiled only once, for any processor: those
// that pointwise.cpp leaves out.
#include "cpu/simd/pointwise_portable.hpp"

#include "cpu/simd/element_loop-inl.hpp"

namespace opyard::cpu {
namespace {

namespace element = common::element;

template <class Function, class T>
constexpr Loops::Map loop_for() {
  constexpr bool kIsWide = std::is_floating_point_v<T> || std::is_same_v<T, int64_t>;
  // The error of a division by zero names the dtype of its loop.
  constexpr bool kIsWanted = kIsWide || (Function::kDivides && std::is_integral_v<T>);
  if constexpr (!kIsWanted || kHasTunedLoop<Function, T> || !HWY_NAMESPACE::kTakes<Function, T>) {
    return nullptr;
  } else if constexpr (!kKeepsLoop<Function, T>) {
    return left_out;
  } else {
    return HWY_NAMESPACE::element_loop<Function, T>;
  }
}

template <class Function, class... Ts>
constexpr ByDType<Loops::Map> loops_of(common::TypeList<Ts...> /*types*/) {
  return {loop_for<Function, Ts>()...};
}

template <class... Functions>
constexpr auto table_of(common::TypeList<Functions...> /*functions*/) {
  return std::array{loops_of<Functions>(common::ElementTypes())...};
}

}  // namespace

std::span<const ByDType<Loops::Map>> portable_pointwise_loops() {
  static constexpr auto kLoops = table_of(element::Functions());
  return kLoops;
}

}  // namespace opyard::cpu
