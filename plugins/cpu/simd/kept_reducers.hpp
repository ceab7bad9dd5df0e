// Which reducers have loops in this build: those of the reductions that it keeps.
#pragma once

#include "cpu/kept.hpp"

#ifdef OPYARD_CPU_IS_SELECTED
#include "common/reduction/reductions.hpp"
#endif

namespace opyard::cpu {

// In the place of a registrar, it notes whether any of the operators is kept.
struct KeptProbe {
  constexpr void planned(std::string_view op, auto /*rule*/) const { found = found || keeps(op); }

  bool& found;
};

template <class Reducer>
consteval bool keeps_reducer() {
  bool found = !kIsSelected;
#ifdef OPYARD_CPU_IS_SELECTED
  common::rules::plan_reductions_by<Reducer, Tensor>(KeptProbe{found});
#endif
  return found;
}

}  // namespace opyard::cpu
