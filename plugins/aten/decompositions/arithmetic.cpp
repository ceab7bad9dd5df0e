// Arithmetic, powers, the functions of the maths library, and rounding.
#include <cmath>
#include <numbers>

#include "aten/decompositions/pointwise.hpp"

namespace opyard::aten::decomposed {
namespace {

// add and sub, by each other.
template <Term::Which kOther>
Term with_opposite_alpha(const Operands& in) {
  const Scalar& alpha = in.plan.parameters[0];
  if (in[0].dtype() == DType::Bool || in[1].dtype() == DType::Bool) return decline;
  if (is_floating(in.plan.dtype)) return in[0].apply(kOther, in[1].tensor(), -alpha.to<double>());
  const Term wrapped = in.constant(uint64_t{0} - alpha.to<uint64_t>());
  return in[0].apply(kOther, in[1].tensor(), value_of(wrapped.tensor()));
}

// The reciprocal of a tiny or a huge divisor would leave the range, so those are scaled first.
Term div_by_reciprocal(const Operands& in) {
  const Term divisor = in[1];
  const Term size = abs(divisor.apply(&Ops::reciprocal));
  const Term scale = clamp(size * 0x1p-100, 1, 0x1p60) * clamp(size * 0x1p100, 0x1p-60, 1);
  return in[0] * (divisor * scale).apply(&Ops::reciprocal) * scale;
}

// Its rounding error grows with the exponent.
constexpr double kLargestExponent = 32;

Term whole_power(Term base, uint64_t exponent) {
  if (exponent == 1) return base * 1;
  optional<Term> power;
  for (; exponent > 1; exponent >>= 1U) {
    if ((exponent & 1U) != 0) power = power ? *power * base : base;
    base = base * base;
  }
  return power ? *power * base : base;
}

double exponent_of(const Operands& in) {
  if (in.computes<element::Square>()) return 2;
  if (in.computes<element::Cube>()) return 3;
  if (in.computes<element::Sqrt>()) return 0.5;
  if (in.computes<element::Rsqrt>()) return -0.5;
  return in.computes<element::Reciprocal>() ? -1 : in.parameter(0);
}

bool takes_root(const Operands& in) {
  return in.computes<element::Sqrt>() || in.computes<element::Rsqrt>();
}

// `kRoot` is sqrt or rsqrt.
template <Term::Which kRoot>
Term root(const Operands& in) {
  const Term value = in[0].apply(kRoot);
  return in.computes<element::Sqrt>() == (kRoot == &Ops::sqrt) ? value : 1 / value;
}

Term power_of_integers(const Operands& in) {
  if (exponent_of(in) == 0) return in[0] * 0 + 1;
  const bool is_listed = in.computes<element::PowByNumber>();
  return whole_power(in[0], is_listed ? in.plan.parameters[0].to<uint64_t>()
                                      : static_cast<uint64_t>(exponent_of(in)));
}

// For the exponents that models use.
template <Term::Which kRoot>
Term simple_power(const Operands& in) {
  if (takes_root(in)) return root<kRoot>(in);
  const double exponent = exponent_of(in);
  const double size = std::abs(exponent);
  const Term x = in[0];
  const double most = element_size(x.dtype()) > 2 ? kLargestExponent : exponent > 0 ? 3 : 1;
  if (size == 0 || size > most || size != std::trunc(size)) return decline;
  const Term power = whole_power(x, static_cast<uint64_t>(size));
  return exponent < 0 ? 1 / power : power;
}

// Only the exponent's fraction goes through the logarithm, whose rounding error it multiplies.
template <Term::Which kRoot>
Term power_by_logarithm(const Operands& in) {
  const double exponent = exponent_of(in);
  const double size = std::abs(exponent);
  if (takes_root(in) || size > kLargestExponent || std::isnan(size)) return simple_power<kRoot>(in);
  const Term x = in[0];
  if (size == 0) return where(equal(x, x), in.constant(1), in.constant(1));
  if (size == std::trunc(size)) return simple_power<kRoot>(in);
  const Term base = where(equal(x, -HUGE_VAL), HUGE_VAL, x + 0);  // as is -0, -inf is no error
  Term power = exp(log(base) * (size - std::trunc(size)));
  if (size > 1) power = power * whole_power(base, static_cast<uint64_t>(size));
  return exponent < 0 ? 1 / power : power;
}

Term power_by_tensor(const Operands& in) {
  if (takes_root(in)) return root<&Ops::sqrt>(in);
  return Term::binary(&Ops::power, in[0], in.constant(exponent_of(in)));
}

// h / tanh(h), by its continued fraction. For |h| up to 1/4, it is right to the last digit.
Term over_own_tanh(const Term& h) {
  const Term square = h * h;
  int odd = h.dtype() == DType::Float64 ? 13 : 7;
  Term fraction = odd;
  while (odd > 1) {
    odd -= 2;
    fraction = square / fraction + odd;
  }
  return fraction;
}

// The next two split x into a small part and a rest, and join their values by the function's
// addition theorem. Near 0 the rest is 0, so no digit is lost. The differences keep a -0.
Term expm1_by_exp(const Operands& in) {
  const Term x = in[0];
  const Term small = clamp(x, -0.5, 0.5);
  const Term half = small * 0.5;
  const Term of_rest = exp(x - small);
  return small / (over_own_tanh(half) - half) * of_rest - (1 - of_rest);
}

Term tanh_by_sigmoid(const Operands& in) {
  const Term x = in[0];
  const Term small = clamp(x, -0.25, 0.25);
  const Term of_small = small / over_own_tanh(small);
  const Term minus_of_rest = 1 - sigmoid((x - small) * 2) * 2;
  return (of_small - minus_of_rest) / (1 - of_small * minus_of_rest);
}

Term tanh_by_expm1(const Operands& in) {
  const Term growth = expm1(clamp(in[0], nullopt, 20) * 2);
  return growth / (growth + 2);
}

// It gives back what 1 + x has rounded away. Beyond the limits, that is nothing or of no account.
Term log1p_by_log(const Operands& in) {
  const Term x = in[0];
  const Term near = clamp(x, -0.5, 1);
  const Term sum = near + 1;
  return (near - (sum - 1)) / sum - (0 - log(x + 1));
}

// These two go by half of x, because exp(x) overflows before they do.
Term sinh_by_expm1(const Operands& in) {
  const Term half = in[0] * 0.5;
  const Term up = expm1(half);
  const Term down = expm1(-half);
  return (up - down) * ((up + down) * 0.5 + 1);
}

Term cosh_by_exp(const Operands& in) {
  const Term growth = exp(in[0] * 0.5);
  return growth * 0.5 * growth + 0.5 / growth / growth;
}

// Where the spacing of the numbers is 1, an addition rounds to the even neighbour.
Term round_by_adding(const Operands& in) {
  const Term x = in[0];
  const double limit = x.dtype() == DType::Float64 ? 0x1p52 : 0x1p23;
  const Term shift = where(less(x, 0), in.constant(-limit), in.constant(limit));
  const Term whole = where(less(abs(x), limit), x + shift - shift, x);
  return where(equal(whole, 0), x * 0, whole);
}

Term floor_by_round(const Operands& in) {
  const Term x = in[0];
  const Term nearest = x.apply(&Ops::round);
  return where(less(x, nearest), nearest - 1, nearest);
}

Term lerp_by_tensor(const Operands& in) {
  const Term start = in[0];
  const Term end = in[1];
  const Term weight = in[2];
  const Term span = end - start;
  return where(less(abs(weight), 0.5), start + span * weight, end - span * (1 - weight));
}

Term lerp_by_number(const Operands& in) {
  const Term start = in[0];
  const Term end = in[1];
  const double weight = in.parameter(0);
  const Term span = end - start;
  return std::abs(weight) < 0.5 ? start + span * weight : end - span * (1 - weight);
}

void add_basic_routes(Routes& routes) {
  using In = const Operands&;
  routes.add(kAdd, Needs(kNumbers).own({"sub.Tensor"}), with_opposite_alpha<&Ops::sub>);
  routes.add("sub.Tensor", Needs(kNumbers).own({kAdd}), with_opposite_alpha<&Ops::add>);
  routes.add("neg", Needs(kNumbers).own({kAdd}), [](In in) { return -0.0 - in[0]; });
  routes.add("neg", Needs(kNumbers).own({kMul}), [](In in) { return -in[0]; });
  routes.add(kDiv, Needs(kAllKinds).own({kCopy}).wide({"reciprocal", kMul, "abs", "clamp"}),
             div_by_reciprocal);
  routes.add("reciprocal", Needs(kAllKinds).wide({"pow.Tensor_Scalar"}),
             [](In in) { return in[0].apply(&Ops::pow, -1.0); });
  routes.add("reciprocal", Needs(kAllKinds).own({kDiv}), [](In in) { return 1 / in[0]; });
  routes.add("addcmul", Needs(kFloats).own({kCopy}).wide({kAdd, kMul}),
             [](In in) { return in[0] + in[1] * in.parameter(0) * in[2]; });
  routes.add("addcdiv", Needs(kFloats).own({kCopy}).wide({kAdd, kMul, kDiv}),
             [](In in) { return in[0] + in[1] * in.parameter(0) / in[2]; });
  routes.add("lerp.Scalar", Needs(kFloats).own({kCopy}).wide({kAdd, kMul}), lerp_by_number);
  routes.add("lerp.Tensor", Needs(kFloats).own({kCopy}).wide({kAdd, kMul, "abs", kLt, kWhere}),
             lerp_by_tensor);
}

void add_power_routes(Routes& routes) {
  using In = const Operands&;
  const char* pow = "pow.Tensor_Scalar";
  routes.add("sqrt", Needs(kAllKinds).wide({pow}),
             [](In in) { return in[0].apply(&Ops::pow, 0.5); });
  routes.add("sqrt", Needs(kAllKinds).wide({"rsqrt", "reciprocal"}),
             [](In in) { return in[0].apply(&Ops::rsqrt).apply(&Ops::reciprocal); });
  routes.add("rsqrt", Needs(kAllKinds).wide({"sqrt", "reciprocal"}),
             [](In in) { return in[0].apply(&Ops::sqrt).apply(&Ops::reciprocal); });
  routes.add("rsqrt", Needs(kAllKinds).wide({"sqrt", kDiv}),
             [](In in) { return 1 / in[0].apply(&Ops::sqrt); });
  routes.add("rsqrt", Needs(kAllKinds).wide({pow}),
             [](In in) { return in[0].apply(&Ops::pow, -0.5); });

  // Each route for floats takes the exponents for which those above call it.
  routes.add(pow, Needs(kIntegers).own({kMul, kAdd}), power_of_integers);
  routes.add(pow, Needs(kFloats).own({kMul, kDiv, "rsqrt"}), simple_power<&Ops::rsqrt>);
  routes.add(pow, Needs(kFloats).own({kMul, kDiv, "sqrt"}), simple_power<&Ops::sqrt>);
  routes.add(pow, Needs(kFloats).wide({kMul, kDiv, "rsqrt", kAdd, "exp", "log", kEq, kWhere}),
             power_by_logarithm<&Ops::rsqrt>);
  routes.add(pow, Needs(kFloats).wide({kMul, kDiv, "sqrt", kAdd, "exp", "log", kEq, kWhere}),
             power_by_logarithm<&Ops::sqrt>);
  routes.add(pow, Needs(kFloats).wide({"pow.Tensor_Tensor", kDiv, "sqrt"}), power_by_tensor);
}

void add_maths_routes(Routes& routes) {
  using In = const Operands&;
  const auto real = [](Needs::Names names) { return Needs(kAllKinds).wide(names); };
  routes.add("expm1", real({"exp", "clamp", kAdd, kMul, kDiv}), expm1_by_exp);
  routes.add("log1p", real({"log", "clamp", kAdd, kDiv}), log1p_by_log);
  routes.add("log", real({"log2", kMul}),
             [](In in) { return in[0].apply(&Ops::log2) * std::numbers::ln2; });
  routes.add("log2", real({"log", kDiv}), [](In in) { return log(in[0]) / std::numbers::ln2; });
  routes.add("log10", real({"log", kDiv}), [](In in) { return log(in[0]) / std::numbers::ln10; });
  routes.add("tan", real({"sin", "cos", kDiv}), [](In in) {
    const Term x = in[0];
    return x.apply(&Ops::sin) / x.apply(&Ops::cos);
  });
  routes.add("tanh", real({"sigmoid", "clamp", kAdd, kMul, kDiv}), tanh_by_sigmoid);
  routes.add("tanh", real({"expm1", "clamp", kAdd, kMul, kDiv}), tanh_by_expm1);
  routes.add("sinh", real({"expm1", kAdd, kMul}), sinh_by_expm1);
  routes.add("cosh", real({"exp", kAdd, kMul, kDiv}), cosh_by_exp);
  routes.add("atanh", real({"log1p", kAdd, kMul}), [](In in) {
    const Term x = in[0];
    return (log1p(x) - log1p(-x)) * 0.5;
  });
}

void add_rounding_routes(Routes& routes) {
  using In = const Operands&;
  for (const char* name : {"round", "floor", "ceil", "trunc"}) {
    routes.add(name, Needs(kIntegers).own({kAdd}), [](In in) { return in[0] + 0; });
  }
  routes.add("round", Needs(kFloats).wide({kAdd, kMul, "abs", kEq, kLt, kWhere}), round_by_adding);
  routes.add("floor", Needs(kFloats).own({"round", kAdd, kLt, kWhere}), floor_by_round);
  routes.add("floor", Needs(kFloats).own({"ceil", kMul}),
             [](In in) { return -(-in[0]).apply(&Ops::ceil); });
  routes.add("ceil", Needs(kFloats).own({"floor", kMul}),
             [](In in) { return -(-in[0]).apply(&Ops::floor); });
  routes.add("trunc", Needs(kFloats).own({"floor", "ceil", kLt, kWhere}), [](In in) {
    return where(less(in[0], 0), in[0].apply(&Ops::ceil), in[0].apply(&Ops::floor));
  });
  routes.add("frac", Needs(kFloats).own({"trunc", kAdd}),
             [](In in) { return in[0] - in[0].apply(&Ops::trunc); });
}

}  // namespace

void add_arithmetic_routes(Routes& routes) {
  add_basic_routes(routes);
  add_power_routes(routes);
  add_maths_routes(routes);
  add_rounding_routes(routes);
}

}  // namespace opyard::aten::decomposed
