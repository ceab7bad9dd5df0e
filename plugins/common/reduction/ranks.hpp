// Unsigned numbers that rank as values do, so that one sort serves every dtype.
#pragma once

#include <cmath>

#include "common/half.hpp"

namespace opyard::common {

inline constexpr uint64_t kRankOfNan = UINT64_MAX;

OPYARD_ELEMENT uint64_t rank_of(int64_t value) {
  return static_cast<uint64_t>(value) ^ (uint64_t{1} << 63U);
}

OPYARD_ELEMENT uint64_t rank_of(double value) {
  if (std::isnan(value)) return kRankOfNan;
  const auto bits = same_bits<int64_t>(value == 0 ? 0.0 : value);
  return bits < 0 ? ~static_cast<uint64_t>(bits) : rank_of(bits);
}

}  // namespace opyard::common
