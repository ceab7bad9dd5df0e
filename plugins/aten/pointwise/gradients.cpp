// The gradients of pointwise operators. The host sums them over what was broadcast.
#include "aten/formulas.hpp"

namespace opyard::aten {
namespace {

Tensor negated(const Step& step) { return step.ops.neg(step.grad); }
Tensor added(const Step& step) { return scaled(step, step.grad, "alpha"); }
Tensor subtracted(const Step& step) { return scaled(step, negated(step), "alpha"); }

Tensor times_self(const Step& step) { return step.ops.mul(step.grad, step.input("self")); }
Tensor times_other(const Step& step) { return step.ops.mul(step.grad, step.input("other")); }
Tensor times_number(const Step& step) { return scaled(step, step.grad, "other"); }
Tensor times_result(const Step& step) { return step.ops.mul(step.grad, step.result()); }

Tensor over_other(const Step& step) { return step.ops.div(step.grad, step.input("other")); }
Tensor over_number(const Step& step) {
  return step.ops.div_scalar(step.grad, step.input<Scalar>("other"));
}

// It divides twice, as the square of the divisor could overflow.
Tensor of_divisor(const Step& step) {
  const Tensor other = step.input("other");
  return step.ops.mul(negated(step), step.ops.div(step.ops.div(step.input("self"), other), other));
}

// A rounded quotient is flat between its steps.
template <Tensor (*kExact)(const Step&)>
Tensor unless_rounded(const Step& step) {
  return step.input<optional<std::string_view>>("rounding_mode") ? zero(step) : kExact(step);
}

Tensor of_relu(const Step& step) {
  return step.ops.threshold_backward(step.grad, step.result(), 0);
}

Tensor of_gelu(const Step& step) {
  return step.ops.gelu_backward(step.grad, step.input("self"),
                                step.input<std::string_view>("approximate"));
}

Tensor times(const Step& step, const Tensor& slope) { return step.ops.mul(step.grad, slope); }
Tensor one_minus(const Step& step, const Tensor& x) { return step.ops.rsub_scalar(x, 1); }
Tensor power(const Step& step, const Tensor& x, double exponent) {
  return step.ops.pow(x, exponent);
}

Tensor of_abs(const Step& step) { return times(step, step.ops.sign(step.input("self"))); }
Tensor of_log(const Step& step) { return step.ops.div(step.grad, step.input("self")); }
Tensor of_sin(const Step& step) { return times(step, step.ops.cos(step.input("self"))); }

Tensor of_cos(const Step& step) {
  return times(step, step.ops.neg(step.ops.sin(step.input("self"))));
}

Tensor of_reciprocal(const Step& step) {
  return times(step, step.ops.neg(power(step, step.result(), 2)));
}

Tensor of_sqrt(const Step& step) {
  return step.ops.div(step.grad, step.ops.mul_scalar(step.result(), 2));
}

Tensor of_rsqrt(const Step& step) {
  return times(step, step.ops.mul_scalar(power(step, step.result(), 3), -0.5));
}

Tensor of_pow(const Step& step) {
  const auto exponent = step.input<Scalar>("exponent").to<double>();
  if (exponent == 0) return zero(step);
  return times(step, step.ops.mul_scalar(power(step, step.input("self"), exponent - 1), exponent));
}

Tensor of_tanh(const Step& step) {
  return times(step, one_minus(step, power(step, step.result(), 2)));
}

Tensor of_sigmoid(const Step& step) {
  return times(step, step.ops.mul(step.result(), one_minus(step, step.result())));
}

Tensor of_silu(const Step& step) {
  const Tensor x = step.input("self");
  const Tensor gate = step.ops.sigmoid(x);
  const Tensor gate_slope = step.ops.mul(gate, one_minus(step, gate));
  return times(step, step.ops.add(gate, step.ops.mul(x, gate_slope)));
}

Tensor of_leaky_relu(const Step& step) {
  return step.ops.where(step.ops.gt_scalar(step.input("self"), 0), step.grad,
                        scaled(step, step.grad, "negative_slope"));
}

Tensor of_chosen(const Step& step) {
  return step.ops.where_else_number(step.input("condition"), step.grad, 0);
}

Tensor of_not_chosen(const Step& step) {
  return step.ops.where_number_else(step.input("condition"), 0, step.grad);
}

Tensor of_unmasked(const Step& step) {
  return step.ops.masked_fill(step.grad, step.input("mask"), 0);
}

}  // namespace

void add_pointwise_gradients(const Formulas& formulas) {
  formulas.add("add.Tensor", {{"self", {}, unchanged}, {"other", {}, added}}, kBroadcasts);
  formulas.add("sub.Tensor", {{"self", {}, unchanged}, {"other", {}, subtracted}}, kBroadcasts);
  formulas.add("mul.Tensor", {{"self", {"other"}, times_other}, {"other", {"self"}, times_self}},
               kBroadcasts);
  formulas.add("div.Tensor",
               {{"self", {"other"}, over_other}, {"other", {"self", "other"}, of_divisor}},
               kBroadcasts);
  formulas.add("div.Tensor_mode",
               {{"self", {"other"}, unless_rounded<over_other>},
                {"other", {"self", "other"}, unless_rounded<of_divisor>}},
               kBroadcasts);

  formulas.add("add.Scalar", {{"self", {}, unchanged}});
  formulas.add("sub.Scalar", {{"self", {}, unchanged}});
  formulas.add("mul.Scalar", {{"self", {}, times_number}});
  formulas.add("div.Scalar", {{"self", {}, over_number}});
  formulas.add("div.Scalar_mode", {{"self", {}, unless_rounded<over_number>}});

  formulas.add("neg", {{"self", {}, negated}});
  formulas.add("exp", {{"self", {kResult}, times_result}});
  formulas.add("relu", {{"self", {kResult}, of_relu}});
  formulas.add("gelu", {{"self", {"self"}, of_gelu}});

  formulas.add("abs", {{"self", {"self"}, of_abs}});
  formulas.add("cos", {{"self", {"self"}, of_cos}});
  formulas.add("leaky_relu", {{"self", {"self"}, of_leaky_relu}});
  formulas.add("log", {{"self", {"self"}, of_log}});
  formulas.add("pow.Tensor_Scalar", {{"self", {"self"}, of_pow}});
  formulas.add("reciprocal", {{"self", {kResult}, of_reciprocal}});
  formulas.add("rsqrt", {{"self", {kResult}, of_rsqrt}});
  formulas.add("sigmoid", {{"self", {kResult}, of_sigmoid}});
  formulas.add("silu", {{"self", {"self"}, of_silu}});
  formulas.add("sin", {{"self", {"self"}, of_sin}});
  formulas.add("sqrt", {{"self", {kResult}, of_sqrt}});
  formulas.add("tanh", {{"self", {kResult}, of_tanh}});
  formulas.add("masked_fill.Scalar", {{"self", {"mask"}, of_unmasked}, {"mask", {}, zero}},
               kBroadcasts);
  formulas.add("where.self",
               {{"condition", {}, zero},
                {"self", {"condition"}, of_chosen},
                {"other", {"condition"}, of_not_chosen}},
               kBroadcasts);
}

}  // namespace opyard::aten
