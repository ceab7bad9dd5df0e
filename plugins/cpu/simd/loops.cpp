#include "cpu/simd/loops.hpp"

#include <algorithm>

#include "cpu/kept.hpp"

namespace opyard::cpu {
namespace {

// The features are those that Highway compiles its targets for.
InstructionSet best_instruction_set() {
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512cd");
  if (avx2) return avx512 ? InstructionSet::Avx512 : InstructionSet::Avx2;
#endif
  return InstructionSet::Baseline;
}

}  // namespace

const char* to_string(InstructionSet set) {
  return std::array{"baseline", "avx2", "avx512"}[static_cast<size_t>(set)];
}

InstructionSet choose_instruction_set(const std::optional<std::string>& highest) {
  const InstructionSet best = best_instruction_set();
  if (!highest) return best;
  for (const auto set : {InstructionSet::Baseline, InstructionSet::Avx2, InstructionSet::Avx512}) {
    if (*highest == to_string(set)) return std::min(set, best);
  }
  common::fail(
      OY_INVALID_ARGUMENT,
      R"(the option "max_instruction_set" is "{}", but must be "baseline", "avx2" or "avx512")",
      *highest);
}

Loops loops_for(InstructionSet set) {
  Loops loops;
  add_convert_loops(set, loops);
  add_gemm_loops(set, loops);
  add_image_loops(set, loops);
  add_move_loops(set, loops);
  add_norm_loops(set, loops);
  if constexpr (kKeepsFused) add_packed_loops(set, loops);
  add_pointwise_loops(set, loops);
  add_reduce_loops(set, loops);
  if constexpr (keeps_any({"_softmax", "_softmax_backward_data", "scaled_dot_product_attention"})) {
    add_softmax_loops(set, loops);
  }
  if constexpr (kKeepsFused && keeps("convolution")) add_winograd_loops(set, loops);
  return loops;
}

}  // namespace opyard::cpu
