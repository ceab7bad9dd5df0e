// Rounding modes, and the two 16-bit floating-point types.
#pragma once

#include <cfenv>
#include <cmath>
#include <limits>

#include "common/half.hpp"
#include "tests/plugins/cuda/stand_in/ptx/instructions/lanewise.hpp"

namespace opyard::ptx {

// As <cfenv> numbers them.
inline int take_rounding(Statement& statement) {
  const std::string_view mode = statement.take_any({"rn", "rz", "rm", "rp"});
  if (mode == "rz") return FE_TOWARDZERO;
  if (mode == "rm") return FE_DOWNWARD;
  return mode == "rp" ? FE_UPWARD : FE_TONEAREST;
}

// Runs `action` with the host's processor in that mode.
inline Action rounded(int mode, Action action) {
  if (mode == FE_TONEAREST) return action;
  return [mode, action = std::move(action)](Warp& warp, Lanes lanes) {
    std::fesetround(mode);
    action(warp, lanes);
    std::fesetround(FE_TONEAREST);
  };
}

// With .ftz, numbers below this count as zero.
inline float take_flush_limit(Statement& statement, Type type) {
  if (!statement.take("ftz")) return 0;
  const bool is_half = type.kind == Type::Float && type.bits == 16;
  return is_half ? 0x1p-14F : std::numeric_limits<float>::min();
}

template <class T>
T flushed(T value, float limit) {
  return std::abs(value) < limit ? std::copysign(T{0}, value) : value;
}

// .sat, which also turns NaN into 0.
template <class T>
T saturated(T value) {
  return value > 0 ? std::min(value, T{1}) : 0;
}

// Reads the low 16 bits.
inline float widen(uint32_t bits, Type type) {
  const auto low = static_cast<uint16_t>(bits);
  return type.kind == Type::Float ? common::Half{low}.to_float() : common::BFloat16{low}.to_float();
}

inline uint32_t shorten(float value, Type type) {
  if (std::isnan(value)) return 0x7FFF;
  return type.kind == Type::Float ? common::Half::from_float(value).bits
                                  : common::BFloat16::from_float(value).bits;
}

// Rounds once. The float in between is made odd if it is inexact, so that it is never a false tie.
inline uint32_t shorten(double value, Type type) {
  const auto nearest = static_cast<float>(value);
  auto bits = std::bit_cast<uint32_t>(nearest);
  if (nearest != value && !std::isnan(value)) {
    bits = (std::abs(nearest) > std::abs(value) ? bits - 1 : bits) | 1U;
  }
  return shorten(std::bit_cast<float>(bits), type);
}

}  // namespace opyard::ptx
