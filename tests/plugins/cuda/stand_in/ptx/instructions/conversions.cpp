// cvt, between any two types.
#include <algorithm>

#include "tests/plugins/cuda/stand_in/ptx/instructions/rounding.hpp"

namespace opyard::ptx {
namespace {

// Like lanewise(), for registers that may be wider than the types.
template <class Function>
Action converting(const Statement& statement, Function function) {
  return [=, to = statement.operand(0), from = statement.operand(1)](Warp& warp, Lanes lanes) {
    const Function own = function;
    Row<uint64_t> row = warp.read(from);
    assign(row, lanes, [&](int lane) { return own(row[lane]); });
    warp.write(to, lanes, row);
  };
}

// A double holds every number of the other three types.
double float_value(uint64_t word, Type type) {
  if (type.bits == 64) return std::bit_cast<double>(word);
  const auto low = static_cast<uint32_t>(word);
  return type.bits == 32 ? std::bit_cast<float>(low) : widen(low, type);
}

using ToWhole = double (*)(double);

ToWhole take_whole_rounding(Statement& statement) {
  if (statement.take("rni")) return [](double a) { return std::nearbyint(a); };
  if (statement.take("rzi")) return [](double a) { return std::trunc(a); };
  if (statement.take("rmi")) return [](double a) { return std::floor(a); };
  if (statement.take("rpi")) return [](double a) { return std::ceil(a); };
  return [](double a) { return a; };
}

// Moves the nearest 16-bit number by one place if it lies on the wrong side.
uint32_t shorten_directed(double value, Type type, int mode) {
  const uint32_t nearest = shorten(value, type);
  const double found = widen(nearest, type);
  if (mode == FE_TONEAREST || found == value || std::isnan(value)) return nearest;
  const bool wants_larger = mode == (value < 0 ? FE_DOWNWARD : FE_UPWARD);
  if (wants_larger == (std::abs(found) > std::abs(value))) return nearest;
  return wants_larger ? nearest + 1 : nearest - 1;
}

// `value(word)` gives a number of any type, and this rounds it once.
template <class Value>
Action to_float(Statement& statement, Type to, Value value) {
  const int mode = take_rounding(statement);
  if (to.bits == 16) {
    return converting(statement, [=](uint64_t word) {
      return shorten_directed(static_cast<double>(value(word)), to, mode);
    });
  }
  const auto as = [&]<class T>(T) {
    return converting(statement,
                      [=](uint64_t word) { return to_word(static_cast<T>(value(word))); });
  };
  return rounded(mode, to.bits == 32 ? as(float{}) : as(double{}));
}

Action from_integer(Statement& statement, Type to, Type from) {
  if (!to.is_float()) {
    return converting(statement, [=](uint64_t word) { return extended(extended(word, from), to); });
  }
  if (!from.is_signed()) {
    return to_float(statement, to, [=](uint64_t word) { return extended(word, from); });
  }
  return to_float(statement, to,
                  [=](uint64_t word) { return static_cast<int64_t>(extended(word, from)); });
}

// A number that is out of range gives the nearest integer that there is.
uint64_t clamped(double value, Type to, Type from) {
  const uint64_t top = uint64_t{1} << (to.bits - 1);
  if (std::isnan(value)) return from.bits == 64 || to.bits == 64 ? extended(top, to) : 0;
  const auto half_range = static_cast<double>(top);
  if (to.is_signed()) {
    return value >= half_range ? top - 1 : static_cast<int64_t>(std::max(value, -half_range));
  }
  return value >= 2 * half_range ? top | (top - 1) : static_cast<uint64_t>(std::max(value, 0.0));
}

Action from_float(Statement& statement, Type to, Type from) {
  if (to.bits == 32 && to.is_float() && from.bits == 16 && statement.is_understood()) {
    return lanewise<uint32_t>(statement, [=](uint32_t word) { return widen(word, from); });
  }
  const ToWhole to_whole = take_whole_rounding(statement);
  const float limit = take_flush_limit(statement, {Type::Float, 32});
  const bool saturates = statement.take("sat") && to.is_float();
  const auto value = [=](uint64_t word) {
    const double number = to_whole(flushed(float_value(word, from), limit));
    return saturates ? saturated(number) : number;
  };
  if (to.is_float()) return to_float(statement, to, value);
  return converting(statement, [=](uint64_t word) { return clamped(value(word), to, from); });
}

}  // namespace

Action decode_conversion(Statement& statement) {
  if (statement.name() != "cvt") return {};
  const Type to = statement.take_type();
  const Type from = statement.take_type();
  if (to.is_pair && statement.take("rn")) {
    return lanewise<float, float>(statement, [=](float high, float low) {
      return shorten(high, to) << 16U | shorten(low, to);
    });
  }
  if (to.is_pair) statement.refuse();
  return from.is_float() ? from_float(statement, to, from) : from_integer(statement, to, from);
}

}  // namespace opyard::ptx
