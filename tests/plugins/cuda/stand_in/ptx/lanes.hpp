// A warp's 32 threads, which run each instruction together.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace opyard::ptx {

inline constexpr int kWarpSize = 32;
inline constexpr int kMostThreads = 1024;  // in a block

using Lanes = uint32_t;  // a bit for each
inline constexpr Lanes kAllLanes = ~Lanes{0};

// One value for each lane.
template <class T>
using Row = std::array<T, kWarpSize>;

inline Lanes only(int lane) { return Lanes{1} << static_cast<unsigned>(lane); }
inline int first_of(Lanes lanes) { return std::countr_zero(lanes); }

template <class Visit>
[[gnu::always_inline]] inline void for_each_lane(Lanes lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(first_of(lanes));
}

// Sets `row[lane] = value(lane)`. It may read that lane of `row`, but no other, so that the loop
// over a whole warp can use vector instructions.
template <class T, class Value>
[[gnu::always_inline]] inline void assign(Row<T>& row, Lanes lanes, Value value) {
  if (lanes != kAllLanes) return for_each_lane(lanes, [&](int lane) { row[lane] = value(lane); });
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (int lane = 0; lane < kWarpSize; ++lane) row[lane] = value(lane);
}

}  // namespace opyard::ptx
