#include "core/ir/arithmetic.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>
#include <vector>

#include "core/support/fail.hpp"
#include "core/support/text.hpp"

namespace opyard::core::graph {
namespace {

using enum Operation;

// In the order of Operation.
// clang-format off
constexpr auto kNames = std::to_array<std::string_view>({
    "add", "mul", "min", "max", "and", "or", "xor",
    "sub", "truediv", "floordiv", "mod", "pow", "lshift", "rshift",
    "eq", "ne", "lt", "le", "gt", "ge",
    "neg", "pos", "abs", "not", "trunc", "floor", "ceil", "float", "trunctofloat",
    "sqrt", "exp", "log", "log2", "sin", "cos", "tan", "asin", "acos", "atan",
    "sinh", "cosh", "tanh", "asinh",
    "round", "ite", "modularindexing", "isnonoverlappinganddenseindicator"});

constexpr auto kOtherNames = std::to_array<std::pair<std::string_view, Operation>>({
    {"int", Trunc}, {"trunctoint", Trunc}, {"floortoint", Floor},
    {"ceiling", Ceil}, {"ceiltoint", Ceil}, {"roundtoint", Round}, {"rounddecimal", Round},
    {"tofloat", Float}, {"integer", Pos}, {"identity", Pos}, {"where", Choose},
    {"rational", TrueDiv}, {"inttruediv", TrueDiv}, {"floattruediv", TrueDiv},
    {"cleandiv", FloorDiv}, {"pythonmod", Mod}, {"powbynatural", Pow}, {"floatpow", Pow},
    {"equality", Eq}, {"unequality", Ne}, {"strictlessthan", Lt}, {"lessthan", Le},
    {"strictgreaterthan", Gt}, {"greaterthan", Ge}});

// In the order of Operation, from Sqrt.
constexpr auto kFunctions = std::to_array<double (*)(double)>({
    ::sqrt, ::exp, ::log, ::log2, ::sin, ::cos, ::tan, ::asin, ::acos, ::atan,
    ::sinh, ::cosh, ::tanh, ::asinh});
// clang-format on

constexpr size_t distance(Operation from, Operation to) {
  return static_cast<size_t>(to) - static_cast<size_t>(from);
}

static_assert(kNames.size() == distance(Add, IsDense) + 1);
static_assert(kFunctions.size() == distance(Sqrt, Round));

[[noreturn]] void refuse(Operation operation, std::span<const Number> operands,
                         std::string_view problem) {
  std::string shown;
  for (const Number& each : operands) shown += (shown.empty() ? "" : ", ") + each.text();
  fail(OY_INVALID_ARGUMENT, "{}({}) {}.", to_string(operation), shown, problem);
}

template <class T>
Number compare(Operation operation, T a, T b) {
  const std::array outcomes = {(a == b), (a != b), (a < b), (a <= b), (a > b), (a >= b)};
  return Number::of_bool(outcomes.at(distance(Eq, operation)));
}

// Here and below, nothing stands for a result that no number can hold.
std::optional<WideInt> power(WideInt base, WideInt exponent) {
  WideInt result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1 && __builtin_mul_overflow(result, base, &result)) return std::nullopt;
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return std::nullopt;
  }
  return result;
}

std::optional<WideInt> of_ints(Operation operation, WideInt a, WideInt b) {
  WideInt result = 0;
  const auto unless = [&](bool overflowed) {
    return overflowed ? std::nullopt : std::optional(result);
  };
  const auto rounds_up = [&] { return a % b != 0 && (a < 0) != (b < 0); };
  switch (operation) {
    case Add:
      return unless(__builtin_add_overflow(a, b, &result));
    case Sub:
      return unless(__builtin_sub_overflow(a, b, &result));
    case Mul:
      return unless(__builtin_mul_overflow(a, b, &result));
    case FloorDiv:
      return b == -1 ? of_ints(Sub, 0, a) : (a / b) - (rounds_up() ? 1 : 0);
    case Mod:
      return b == -1 ? 0 : (a % b) + (rounds_up() ? b : 0);
    case Pow:
      return power(a, b);
    case LeftShift:
      if (b < 0 || b > 126) return unless(b < 0 || a != 0);
      return of_ints(Mul, a, WideInt{1} << b);
    case RightShift:
      return b < 0 ? std::nullopt : std::optional(a >> std::min<WideInt>(b, 127));
    case And:
      return a & b;
    case Xor:
      return a ^ b;
    default:
      return a | b;
  }
}

std::optional<double> of_floats(Operation operation, double a, double b) {
  const auto rounds_up = [&](double rest) { return rest != 0 && (rest < 0) != (b < 0); };
  switch (operation) {
    case Add:
      return a + b;
    case Sub:
      return a - b;
    case Mul:
      return a * b;
    case TrueDiv:
      return a / b;
    case FloorDiv: {
      const double rest = std::fmod(a, b);
      return std::round((a - rest) / b) - (rounds_up(rest) ? 1 : 0);
    }
    case Mod: {
      const double rest = std::fmod(a, b);
      return rounds_up(rest) ? rest + b : rest;
    }
    case Pow:
      if ((a < 0 && b != std::trunc(b)) || (a == 0 && b < 0)) return std::nullopt;
      return std::pow(a, b);
    default:
      return std::nullopt;
  }
}

// Python compares an int with a float without rounding it.
long double unrounded(const Number& number) {
  return number.is_float() ? number.real : static_cast<long double>(number.whole);
}

Number of_two(Operation operation, const Number& a, const Number& b) {
  const bool are_whole = !a.is_float() && !b.is_float();
  if (operation == Min || operation == Max) {
    const Number& chosen = of_two(operation == Min ? Lt : Gt, b, a).is_true() ? b : a;
    return are_whole ? chosen : Number::of_float(chosen.as_float());
  }
  if (is_comparison(operation)) {
    return are_whole ? compare(operation, a.whole, b.whole)
                     : compare(operation, unrounded(a), unrounded(b));
  }
  if (operation >= TrueDiv && operation <= Mod && !b.is_true()) {
    refuse(operation, std::array{a, b}, "divides by zero");
  }
  if (!are_whole || operation == TrueDiv || (operation == Pow && b.whole < 0)) {
    const std::optional<double> result = of_floats(operation, a.as_float(), b.as_float());
    if (!result) refuse(operation, std::array{a, b}, "has no value");
    return Number::of_float(*result);
  }
  const std::optional<WideInt> result = of_ints(operation, a.whole, b.whole);
  if (!result) refuse(operation, std::array{a, b}, "has no value that fits 128 bits");
  const bool is_logic =
      operation >= And && operation <= Xor && a.tag == OY_TAG_BOOL && b.tag == OY_TAG_BOOL;
  return {is_logic ? OY_TAG_BOOL : OY_TAG_INT, *result};
}

Number rounded(Operation operation, const Number& a) {
  if (!a.is_float()) return Number::of_int(a.whole);
  const double whole = operation == Floor   ? std::floor(a.real)
                       : operation == Ceil  ? std::ceil(a.real)
                       : operation == Round ? std::nearbyint(a.real)
                                            : std::trunc(a.real);
  const bool fits = whole >= -0x1p127 && whole < 0x1p127;
  if (!fits) refuse(operation, {&a, 1}, "has no value that fits 128 bits");
  return Number::of_int(static_cast<WideInt>(whole));
}

// Python rounds the float's exact value, so round(2.675, 2) is 2.67.
Number rounded_to(const Number& a, const Number& decimals) {
  constexpr WideInt kMostDecimals = 330;
  const auto count = static_cast<int>(std::clamp(decimals.whole, -kMostDecimals, kMostDecimals));
  double result = a.as_float();
  if (count < 0) {
    result -= std::remainder(result, std::pow(10.0, -count));
    return a.is_float() ? Number::of_float(result) : rounded(Round, Number::of_float(result));
  }
  if (!a.is_float()) return a;
  const std::string text = fmt::format("{:.{}f}", result, count);
  std::from_chars(text.data(), text.data() + text.size(), result);
  return Number::of_float(result);
}

Number of_function(Operation operation, const Number& a) {
  const double argument = a.as_float();
  const double result = kFunctions.at(distance(Sqrt, operation))(argument);
  if (std::isfinite(argument) && !std::isfinite(result)) refuse(operation, {&a, 1}, "has no value");
  return Number::of_float(result);
}

Number of_one(Operation operation, const Number& a) {
  switch (operation) {
    case Neg:
      return of_two(Mul, Number::of_int(-1), a);
    case Pos:
      return of_two(Mul, Number::of_int(1), a);
    case Abs:
      return of_one(std::signbit(a.as_float()) ? Neg : Pos, a);
    case Not:
      return Number::of_bool(!a.is_true());
    case Float:
      return Number::of_float(a.as_float());
    case TruncToFloat:
      return Number::of_float(std::trunc(a.as_float()));
    case Trunc:
    case Floor:
    case Ceil:
    case Round:
      return rounded(operation, a);
    default:
      return of_function(operation, a);
  }
}

Number is_dense(std::span<const Number> sizes, std::span<const Number> strides) {
  std::vector<std::pair<WideInt, WideInt>> dims;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i].whole > 1) dims.emplace_back(strides[i].whole, sizes[i].whole);
  }
  std::ranges::sort(dims);
  std::optional<WideInt> next = 1;
  for (const auto& [stride, size] : dims) {
    if (stride != next) return Number::of_int(0);
    next = of_ints(Mul, stride, size);
  }
  return Number::of_int(1);
}

}  // namespace

std::optional<Operation> find_operation(std::string_view name) {
  const std::string lower = to_lower(name.substr(name.rfind('.') + 1));
  std::string_view plain = lower;
  for (const std::string_view prefix : {"_", "sym_", "opaqueunaryfn_", "bitwisefn_bitwise_"}) {
    if (plain.starts_with(prefix)) plain.remove_prefix(prefix.size());
  }
  if (plain.ends_with('_')) plain.remove_suffix(1);
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == plain) return static_cast<Operation>(i);
  }
  for (const auto& [other, operation] : kOtherNames) {
    if (other == plain) return operation;
  }
  return std::nullopt;
}

std::string_view to_string(Operation operation) { return kNames.at(distance(Add, operation)); }

bool takes_operands(Operation operation, size_t count) {
  if (operation <= Xor) return count >= 2;
  if (operation == Round) return count == 1 || count == 2;
  if (operation == IsDense) return count % 2 == 0;
  return count == (operation <= Ge ? 2 : operation < Round ? 1 : 3);
}

Number compute(Operation operation, std::span<const Number> operands) {
  if (operation <= Ge) {
    Number result = operands[0];
    for (const Number& next : operands.subspan(1)) result = of_two(operation, result, next);
    return result;
  }
  if (operands.size() == 1) return of_one(operation, operands[0]);
  if (operation == Round) return rounded_to(operands[0], operands[1]);
  if (operation == Choose) return operands[operands[0].is_true() ? 1 : 2];
  if (operation == IsDense) {
    return is_dense(operands.first(operands.size() / 2), operands.last(operands.size() / 2));
  }
  return of_two(Mod, of_two(FloorDiv, operands[0], operands[1]), operands[2]);
}

}  // namespace opyard::core::graph
