// The activations of neural networks, and their derivatives.
#include <cmath>
#include <numbers>

#include "aten/decompositions/pointwise.hpp"

namespace opyard::aten::decomposed {
namespace {

// The v for which gelu's approximation is x * sigmoid(v), and its slope if `cubic_share` is 3.
Term gelu_factor(const Term& x, double cubic_share) {
  return x * x * (-cubic_share * element::GeluTanh::kCubic) - element::GeluTanh::kLinear;
}

Term normal_cdf(const Term& x) {
  return ((x * (std::numbers::sqrt2 / 2)).apply(&Ops::erf) + 1) * 0.5;
}

Term gelu_by_erf(const Operands& in) {
  const Term x = in[0];
  return x * (in.computes<element::Gelu>() ? normal_cdf(x) : sigmoid(x * gelu_factor(x, 1)));
}

Term gelu_slope(const Operands& in) {
  const Term x = in[1];
  if (in.computes<element::GeluBackward>()) {
    return in[0] * (normal_cdf(x) + x * element::GeluBackward::kPeak * exp(x * x * -0.5));
  }
  const Term v = x * gelu_factor(x, 1);
  const Term gate = sigmoid(v);
  return in[0] * (gate + x * gate * sigmoid(-v) * gelu_factor(x, 3));
}

Term elu_by_expm1(const Operands& in) {
  const Term x = in[0];
  const double scale = in.parameter(1);
  return where(less(0, x), x * scale, expm1(x * in.parameter(2)) * (in.parameter(0) * scale));
}

// The next two are for a device without bool tensors. The differences keep a -0.
Term elu_by_clamping(const Operands& in) {
  const Term x = in[0];
  const double scale = in.parameter(1);
  const double depth = in.parameter(0) * scale;
  if (!std::isfinite(depth * in.parameter(2))) return decline;
  const Term below = expm1(clamp(x, nullopt, 0) * in.parameter(2)) * depth;
  return below - (0 - clamp(x, 0, nullopt) * scale);
}

Term leaky_relu_by_clamping(const Operands& in) {
  if (!std::isfinite(in.parameter(0))) return decline;
  return clamp(in[0], nullopt, 0) * in.parameter(0) - (0 - clamp(in[0], 0, nullopt));
}

Term softplus_by_log1p(const Operands& in) {
  const Term x = in[0];
  const Term scaled = x * in.parameter(0);
  return where(less(in.parameter(1), scaled), x, log1p(exp(scaled)) / in.parameter(0));
}

void add_rectifier_routes(Routes& routes) {
  using In = const Operands&;
  routes.add("relu", Needs(kNumbers).own({kLt, kWhere}),
             [](In in) { return where(less(in[0], 0), 0, in[0]); });
  routes.add("relu", Needs(kNumbers).own({"threshold"}),
             [](In in) { return in[0].apply(&Ops::threshold, 0, 0); });
  routes.add("relu", Needs(kNumbers).own({"maximum"}),
             [](In in) { return Term::binary(&Ops::maximum, in[0], 0); });
  routes.add("relu", Needs(kNumbers).own({"clamp"}),
             [](In in) { return in[0].apply(&Ops::clamp, 0); });
  routes.add("threshold", Needs(kFloats).wide({kLe, kWhere}), [](In in) {
    const Term x = in[0];
    return where(at_most(x, in.parameter(0)), in.parameter(1), x);
  });
  routes.add("threshold_backward", Needs(kFloats).own({kCopy}).wide({kLe, kWhere}),
             [](In in) { return where(at_most(in[0], in.parameter(0)), 0, in[1]); });
  routes.add("leaky_relu", Needs(kFloats).own({"clamp", kAdd, kMul}), leaky_relu_by_clamping);
  routes.add("leaky_relu", Needs(kFloats).own({kLt, kWhere, kMul}),
             [](In in) { return where(less(0, in[0]), in[0], in[0] * in.parameter(0)); });
  routes.add("_prelu_kernel", Needs(kFloats).own({kLt, kWhere, kMul, kCopy}),
             [](In in) { return where(less(0, in[0]), in[0], in[0] * in[1]); });
}

}  // namespace

void add_activation_routes(Routes& routes) {
  using In = const Operands&;
  const auto floats = [](Needs::Names names) { return Needs(kFloats).wide(names); };
  add_rectifier_routes(routes);
  // Where exp overflows, the quotient is the 0 that it should be.
  routes.add("sigmoid", Needs(kAllKinds).wide({"exp", kAdd, kMul, kDiv}),
             [](In in) { return 1 / (exp(-in[0]) + 1); });
  routes.add("silu", floats({"exp", kAdd, kMul, kDiv}), [](In in) {
    const Term x = in[0];
    return x / (exp(-x) + 1);
  });
  routes.add("silu", floats({"sigmoid", kMul}), [](In in) {
    const Term x = in[0];
    return x * sigmoid(x);
  });
  routes.add("gelu", floats({"erf", "sigmoid", kAdd, kMul}), gelu_by_erf);
  routes.add("gelu_backward", floats({"erf", "exp", "sigmoid", kAdd, kMul}).own({kCopy}),
             gelu_slope);
  routes.add("elu", floats({"expm1", "clamp", kAdd, kMul}), elu_by_clamping);
  routes.add("elu", floats({"expm1", kMul, kLt, kWhere}), elu_by_expm1);
  routes.add("softplus", floats({"exp", "log1p", kMul, kDiv, kLt, kWhere}), softplus_by_log1p);
  routes.add("mish", floats({"exp", "log1p", "tanh", kMul}), [](In in) {
    const Term x = in[0];
    return x * log1p(exp(x)).apply(&Ops::tanh);
  });
  routes.add("hardsigmoid", floats({"clamp", kAdd, kDiv}),
             [](In in) { return clamp(in[0] + 3, 0, 6) / 6; });
  routes.add("hardswish", floats({"clamp", kAdd, kMul, kDiv}), [](In in) {
    const Term x = in[0];
    return x * clamp(x + 3, 0, 6) / 6;
  });
}

}  // namespace opyard::aten::decomposed
