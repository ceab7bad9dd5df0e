#include "core/graph/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core::graph {
namespace {

using enum Operation;

// In the order of Operation.
constexpr std::array<std::string_view, 30> kNames = {
    "add", "mul",    "min",    "max",   "and",   "or",   "sub",   "truediv", "floordiv", "mod",
    "pow", "lshift", "rshift", "eq",    "ne",    "lt",   "le",    "gt",      "ge",       "neg",
    "pos", "abs",    "not",    "trunc", "floor", "ceil", "round", "float",   "sqrt",     "ite"};

constexpr std::array<std::pair<std::string_view, Operation>, 13> kOtherNames = {
    {{"int", Trunc},
     {"trunctoint", Trunc},
     {"floortoint", Floor},
     {"ceiling", Ceil},
     {"ceiltoint", Ceil},
     {"tofloat", Float},
     {"rational", TrueDiv},
     {"inttruediv", TrueDiv},
     {"floattruediv", TrueDiv},
     {"cleandiv", FloorDiv},
     {"pythonmod", Mod},
     {"powbynatural", Pow},
     {"integer", Pos}}};

double as_float(const oy_value& number) { return Scalar(number).to<double>(); }

[[noreturn]] void refuse(Operation operation, std::span<const oy_value> operands,
                         std::string_view problem) {
  std::string shown;
  for (const oy_value& each : operands)
    shown += (shown.empty() ? "" : ", ") + number_to_string(each);
  fail(OY_INVALID_ARGUMENT, "{}({}) {}.", to_string(operation), shown, problem);
}

template <class T>
std::optional<oy_value> compare(Operation operation, T a, T b) {
  if (operation < Eq) return std::nullopt;
  const std::array outcomes = {a == b, a != b, a<b, a <= b, a> b, a >= b};
  return oy_value_bool(outcomes.at(static_cast<size_t>(operation) - static_cast<size_t>(Eq)));
}

// Here and below, nothing stands for a result that no value can hold.
std::optional<int64_t> power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1 && __builtin_mul_overflow(result, base, &result)) return std::nullopt;
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return std::nullopt;
  }
  return result;
}

std::optional<int64_t> of_ints(Operation operation, int64_t a, int64_t b) {
  int64_t result = 0;
  const auto unless = [&](bool overflowed) {
    return overflowed ? std::nullopt : std::optional(result);
  };
  const bool rounds_up = b != 0 && b != -1 && a % b != 0 && (a < 0) != (b < 0);
  switch (operation) {
    case Add:
      return unless(__builtin_add_overflow(a, b, &result));
    case Sub:
      return unless(__builtin_sub_overflow(a, b, &result));
    case Mul:
      return unless(__builtin_mul_overflow(a, b, &result));
    case FloorDiv:
      return b == -1 ? of_ints(Sub, 0, a) : (a / b) - static_cast<int64_t>(rounds_up);
    case Mod:
      return b == -1 ? 0 : (a % b) + (rounds_up ? b : 0);
    case Pow:
      return power(a, b);
    case LeftShift:
      if (b < 0 || b > 62) return unless(b < 0 || a != 0);
      return of_ints(Mul, a, int64_t{1} << b);
    case RightShift:
      return b < 0 ? std::nullopt : std::optional(a >> std::min<int64_t>(b, 63));
    case And:
      return a & b;
    default:
      return a | b;
  }
}

std::optional<double> of_floats(Operation operation, double a, double b) {
  const auto remainder = [&] {
    const double rest = std::fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  };
  switch (operation) {
    case Add:
      return a + b;
    case Sub:
      return a - b;
    case Mul:
      return a * b;
    case TrueDiv:
      return a / b;
    case FloorDiv:
      return std::round((a - remainder()) / b);
    case Mod:
      return remainder();
    case Pow:
      if ((a < 0 && b != std::trunc(b)) || (a == 0 && b < 0)) return std::nullopt;
      return std::pow(a, b);
    default:
      return std::nullopt;
  }
}

oy_value of_two(Operation operation, const oy_value& a, const oy_value& b) {
  const bool are_whole = a.tag != OY_TAG_FLOAT && b.tag != OY_TAG_FLOAT;
  if (operation == Min || operation == Max) {
    const oy_value& chosen = is_true(of_two(operation == Min ? Lt : Gt, b, a)) ? b : a;
    return are_whole ? chosen : oy_value_float(as_float(chosen));
  }
  if (const auto truth = are_whole ? compare(operation, a.as_int, b.as_int)
                                   : compare(operation, as_float(a), as_float(b))) {
    return *truth;
  }
  if (operation >= TrueDiv && operation <= Mod && !is_true(b)) {
    refuse(operation, std::array{a, b}, "divides by zero");
  }
  if (!are_whole || operation == TrueDiv || (operation == Pow && b.as_int < 0)) {
    const std::optional<double> result = of_floats(operation, as_float(a), as_float(b));
    if (!result) refuse(operation, std::array{a, b}, "has no value");
    return oy_value_float(*result);
  }
  const std::optional<int64_t> result = of_ints(operation, a.as_int, b.as_int);
  if (!result) refuse(operation, std::array{a, b}, "has no value that fits 64 bits");
  const bool is_logic =
      (operation == And || operation == Or) && a.tag == OY_TAG_BOOL && b.tag == OY_TAG_BOOL;
  return oy_value_tagged(is_logic ? OY_TAG_BOOL : OY_TAG_INT, *result);
}

oy_value rounded(Operation operation, const oy_value& a) {
  if (a.tag != OY_TAG_FLOAT) return oy_value_int(a.as_int);
  const double whole = operation == Floor   ? std::floor(a.as_float)
                       : operation == Ceil  ? std::ceil(a.as_float)
                       : operation == Round ? std::nearbyint(a.as_float)
                                            : std::trunc(a.as_float);
  const bool fits = whole >= -0x1p63 && whole < 0x1p63;
  if (!fits) refuse(operation, {&a, 1}, "has no value that fits 64 bits");
  return oy_value_int(static_cast<int64_t>(whole));
}

oy_value of_one(Operation operation, const oy_value& a) {
  switch (operation) {
    case Neg:
      return of_two(Mul, oy_value_int(-1), a);
    case Pos:
      return of_two(Mul, oy_value_int(1), a);
    case Abs:
      return of_one(std::signbit(as_float(a)) ? Neg : Pos, a);
    case Not:
      return oy_value_bool(static_cast<int>(!is_true(a)));
    case Float:
      return oy_value_float(as_float(a));
    case Sqrt:
      if (as_float(a) < 0) refuse(operation, {&a, 1}, "has no value");
      return oy_value_float(std::sqrt(as_float(a)));
    default:
      return rounded(operation, a);
  }
}

}  // namespace

std::optional<Operation> find_operation(std::string_view name) {
  const std::string lower = to_lower(name.substr(name.rfind('.') + 1));
  std::string_view plain = lower;
  if (plain.starts_with('_')) plain.remove_prefix(1);
  if (plain.starts_with("sym_")) plain.remove_prefix(4);
  if (plain.ends_with('_')) plain.remove_suffix(1);
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == plain) return static_cast<Operation>(i);
  }
  for (const auto& [other, operation] : kOtherNames) {
    if (other == plain) return operation;
  }
  return std::nullopt;
}

std::string_view to_string(Operation operation) {
  return kNames.at(static_cast<size_t>(operation));
}

bool takes_operands(Operation operation, size_t count) {
  if (operation <= Or) return count >= 2;
  return count == (operation <= Ge ? 2 : operation == Choose ? 3 : 1);
}

oy_value compute(Operation operation, std::span<const oy_value> operands) {
  for (const oy_value& operand : operands) {
    if (is_number(operand)) continue;
    fail(OY_TYPE_MISMATCH, "{} takes numbers, not {}.", to_string(operation),
         core::describe(operand));
  }
  if (operation == Choose) return operands[is_true(operands[0]) ? 1 : 2];
  if (operation >= Neg) return of_one(operation, operands[0]);
  oy_value result = operands[0];
  for (const oy_value& next : operands.subspan(1)) result = of_two(operation, result, next);
  return result;
}

std::string number_to_string(const oy_value& number) {
  if (number.tag == OY_TAG_BOOL) return number.as_int != 0 ? "True" : "False";
  return number.tag == OY_TAG_INT ? std::to_string(number.as_int)
                                  : fmt::format("{}", number.as_float);
}

}  // namespace opyard::core::graph
