// Floating-point arithmetic. An approximate instruction gives the host's result, which is closer.
#include "tests/plugins/cuda/stand_in/ptx/instructions/rounding.hpp"

namespace opyard::ptx {
namespace {

template <class T, class Ignored>
using Each = T;

// One operand for each of `Slots`. 16-bit numbers are computed as doubles, and then rounded.
template <class... Slots, class Function>
Action in_any_type(Statement& statement, Function function) {
  const Type type = statement.take_type();
  const int mode = take_rounding(statement);
  const float limit = take_flush_limit(statement, type);
  const bool saturates = statement.take("sat");
  const auto compute = [=](auto... values) {
    const auto result = flushed(function(flushed(values, limit)...), limit);
    return saturates ? saturated(result) : result;
  };
  if (type.bits == 64) return rounded(mode, lanewise<Each<double, Slots>...>(statement, function));
  if (type.bits == 32) {
    return rounded(mode, limit == 0 && !saturates
                             ? lanewise<Each<float, Slots>...>(statement, function)
                             : lanewise<Each<float, Slots>...>(statement, compute));
  }
  if (mode != FE_TONEAREST) statement.refuse();
  const bool rectifies = statement.take("relu");
  return lanewise<Each<uint32_t, Slots>...>(statement, [=](auto... words) {
    const auto half = [&](unsigned shift) {
      const double result = compute(double{widen(words >> shift, type)}...);
      return shorten(rectifies && result < 0 ? 0 : result, type) << shift;
    };
    return type.is_pair ? half(0) | half(16) : half(0);
  });
}

template <class Function>
Action unary(Statement& statement, Function function) {
  return in_any_type<void>(statement, function);
}

template <class Function>
Action binary(Statement& statement, Function function) {
  return in_any_type<void, void>(statement, function);
}

// -0 is less than +0. A NaN loses, unless the instruction says .NaN.
Action extreme(Statement& statement) {
  const bool wants_less = statement.name() == "min";
  const bool keeps_nan = statement.take("NaN");
  return binary(statement, [=](auto a, auto b) {
    if (std::isnan(a)) return keeps_nan ? a : b;
    if (std::isnan(b)) return keeps_nan ? b : a;
    return (a == b ? std::signbit(a) : a < b) == wants_less ? a : b;
  });
}

Action arithmetic(Statement& statement) {
  const std::string_view name = statement.name();
  if (name == "add") return binary(statement, [](auto a, auto b) { return a + b; });
  if (name == "sub") return binary(statement, [](auto a, auto b) { return a - b; });
  if (name == "mul") return binary(statement, [](auto a, auto b) { return a * b; });
  if (name == "fma" || name == "mad") {
    return in_any_type<void, void, void>(statement,
                                         [](auto a, auto b, auto c) { return std::fma(a, b, c); });
  }
  if (name == "neg") return unary(statement, [](auto a) { return -a; });
  if (name == "abs") return unary(statement, [](auto a) { return std::abs(a); });
  if (name == "min" || name == "max") return extreme(statement);
  if (name == "copysign") {
    return binary(statement, [](auto sign, auto size) { return std::copysign(size, sign); });
  }
  return {};
}

// div.approx multiplies by a reciprocal, which is zero where it would be subnormal.
Action quotient(Statement& statement) {
  if (statement.take_any({"approx", "full"}) != "approx") {
    return binary(statement, [](auto a, auto b) { return a / b; });
  }
  return binary(statement, [](auto a, auto b) {
    return a * flushed(1 / b, std::numeric_limits<float>::min());
  });
}

using Elementary = double (*)(double);

Elementary elementary(std::string_view name) {
  if (name == "rsqrt") return [](double a) { return 1 / std::sqrt(a); };
  if (name == "ex2") return [](double a) { return std::exp2(a); };
  if (name == "lg2") return [](double a) { return std::log2(a); };
  if (name == "sin") return [](double a) { return std::sin(a); };
  if (name == "cos") return [](double a) { return std::cos(a); };
  if (name == "tanh") return [](double a) { return std::tanh(a); };
  return nullptr;
}

}  // namespace

Action decode_float(Statement& statement) {
  if (Action action = arithmetic(statement)) return action;
  const std::string_view name = statement.name();
  if (name == "div") return quotient(statement);
  statement.take("approx");
  if (name == "rcp") return unary(statement, [](auto a) { return 1 / a; });
  if (name == "sqrt") return unary(statement, [](auto a) { return std::sqrt(a); });
  const Elementary function = elementary(name);
  if (function == nullptr) return {};
  return unary(statement, [=]<class T>(T a) { return static_cast<T>(function(a)); });
}

}  // namespace opyard::ptx
