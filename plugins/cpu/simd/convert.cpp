// Conversions between all pairs of dtypes.
#include "cpu/kept.hpp"
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/convert.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace opyard::cpu::HWY_NAMESPACE {
namespace {

// Converts whole vectors where the processor has an instruction for it, and says how far it got.
template <class To, class From>
int64_t convert_natively([[maybe_unused]] To* out, [[maybe_unused]] const From* in,
                         [[maybe_unused]] int64_t count) {
  int64_t done = 0;
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  const hn::ScalableTag<float> floats;
  const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  if constexpr (std::is_same_v<To, float> && std::is_same_v<From, common::Half>) {
    for (; done + kLanes<float> <= count; done += kLanes<float>) {
      const auto narrow = hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(in + done));
      store(hn::PromoteTo(floats, narrow), out + done);
    }
  } else if constexpr (std::is_same_v<To, common::Half> && std::is_same_v<From, float>) {
    for (; done + kLanes<float> <= count; done += kLanes<float>) {
      hn::StoreU(hn::DemoteTo(halves, load(in + done)), halves,
                 reinterpret_cast<hwy::float16_t*>(out + done));
    }
  }
#endif
  return done;
}

// A bool is read as a byte: foreign memory may hold other values than 0 and 1.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <class To, class From>
void convert_loop(void* to, const void* from, int64_t count) {
  auto* out = static_cast<To*>(to);
  const auto* in = static_cast<const Stored<From>*>(from);
  const int64_t done = convert_natively(out, in, count);
#pragma omp simd
  for (int64_t i = done; i < count; ++i) {
    if constexpr (std::is_same_v<From, bool>) {
      out[i] = common::convert<To>(static_cast<int32_t>(in[i] != 0));
    } else {
      out[i] = common::convert<To>(in[i]);
    }
  }
}

template <class To, class... From>
constexpr ByDType<Loops::Convert> conversions_to() {
  return {kept_if(converts(dtype_of<To>) && converts(dtype_of<From>), convert_loop<To, From>)...};
}

template <class... Ts>
void add_conversions(Loops& loops, common::TypeList<Ts...> /*types*/) {
  loops.convert = {conversions_to<Ts, Ts...>()...};
}

void add_loops(Loops& loops) { add_conversions(loops, common::ElementTypes()); }

}  // namespace
}  // namespace opyard::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opyard::cpu {
void add_convert_loops(InstructionSet set, Loops& loops) {
  OPYARD_BUILD_FOR(set, add_loops)(loops);
}
}  // namespace opyard::cpu
#endif
