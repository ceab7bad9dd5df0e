// Rarer pointwise functions. Each takes its steps in float32 or float64, and rounds once.
#include <cmath>
#include <numbers>

#include "aten/derived/derived.hpp"

namespace opyard::aten::derived {
namespace {

using Binary = Tensor (*)(const Ops&, const Tensor&, const Tensor&);

Tensor is_zero(const Ops& ops, const Tensor& x) { return ops.eq(x, ops.number(0)); }

Tensor sinc(const Ops& ops, const Tensor& self) {
  const auto formula = [&](const Tensor& x) {
    const Tensor angle = ops.mul(x, ops.number(std::numbers::pi));
    return ops.where(is_zero(ops, x), ops.number(1), ops.div(ops.sin(angle), angle));
  };
  return evaluate(ops, formula, self);
}

Tensor logit(const Ops& ops, const Tensor& self, optional<double> eps) {
  const auto formula = [&](Tensor x) {
    if (eps && *eps >= 0) {
      x = ops.where(ops.lt(x, ops.number(*eps)), ops.number(*eps), ops.clamp(x, nullopt, 1 - *eps));
    }
    return ops.log(ops.div(x, ops.sub(ops.number(1), x)));
  };
  return evaluate(ops, formula, self);
}

Tensor xlogy(const Ops& ops, const Tensor& self, const Tensor& other) {
  const auto formula = [&](const Tensor& x, const Tensor& y) {
    const Tensor vanishes = ops.logical_and(is_zero(ops, x), ops.eq(y, y));
    return ops.where(vanishes, ops.number(0), ops.mul(x, ops.log(y)));
  };
  return evaluate(ops, formula, self, other);
}

Tensor copysign(const Ops& ops, const Tensor& self, const Tensor& other) {
  const auto formula = [&](const Tensor& x, const Tensor& y) {
    return ops.where(ops.eq(ops.signbit(x), ops.signbit(y)), x, ops.neg(x));
  };
  return evaluate(ops, formula, self, other);
}

Tensor logaddexp(const Ops& ops, const Tensor& self, const Tensor& other) {
  common::check_kind(common::result_type(self, other), common::kFloats);
  const auto formula = [&](const Tensor& x, const Tensor& y) {
    // Equal infinities differ by NaN.
    const Tensor gap = ops.where(ops.eq(x, y), ops.number(0), ops.abs(ops.sub(x, y)));
    return ops.add(ops.maximum(x, y), ops.log1p(ops.exp(ops.neg(gap))));
  };
  return evaluate(ops, formula, self, other);
}

Tensor hypot(const Ops& ops, const Tensor& self, const Tensor& other) {
  common::check_kind(common::result_type(self, other), common::kFloats);
  const auto formula = [&](const Tensor& x, const Tensor& y) {
    // The squares themselves could overflow.
    const Tensor a = ops.abs(x);
    const Tensor b = ops.abs(y);
    const Tensor longer = ops.maximum(a, b);
    const Tensor ratio =
        ops.where(is_zero(ops, longer), ops.number(0), ops.div(ops.minimum(a, b), longer));
    const Tensor length = ops.mul(longer, ops.sqrt(ops.add(ops.mul(ratio, ratio), ops.number(1))));
    const Tensor infinity = ops.number(HUGE_VAL);
    return ops.where(ops.logical_or(ops.eq(a, infinity), ops.eq(b, infinity)), infinity, length);
  };
  return evaluate(ops, formula, self, other);
}

template <bool kToRadians>
Tensor convert_angle(const Ops& ops, const Tensor& self) {
  return ops.mul(self, ops.number(kToRadians ? std::numbers::pi / 180 : 180 / std::numbers::pi));
}

template <Operator Ops::* kBeats>
Tensor extreme_but_nan(const Ops& ops, const Tensor& self, const Tensor& other) {
  return ops.where(ops.logical_or((ops.*kBeats)(self, other), ops.ne(other, other)), self, other);
}

Tensor heaviside(const Ops& ops, const Tensor& self, const Tensor& values) {
  check_same_dtype(self, values);
  return ops.where(is_zero(ops, self), values, ops.as(ops.gt(self, ops.number(0)), self.dtype()));
}

Tensor float_power(const Ops& ops, const Tensor& self, const Tensor& exponent) {
  return ops.as(ops.power(ops.as(self, DType::Float64), ops.as(exponent, DType::Float64)),
                DType::Float64);
}

Tensor power_of_number(const Ops& ops, const Scalar& self, const Tensor& exponent) {
  return float_power(ops, ops.number(self), ops.contiguous(exponent));
}

Tensor ldexp(const Ops& ops, const Tensor& self, const Tensor& other) {
  const auto formula = [&](const Tensor& x, const Tensor& exponent) {
    const auto power = [&](const Tensor& each) { return ops.power(ops.number(2.0), each); };
    if (is_floating(other.dtype())) return ops.mul(x, power(exponent));
    // In thirds, since the whole power can overflow where the result does not.
    const int limit = x.dtype() == DType::Float64 ? 3000 : 300;
    const Tensor whole = ops.clamp(exponent, -limit, limit);
    const Tensor third = ops.div_mode(whole, ops.number(3), "trunc");
    const Tensor factor = power(third);
    return ops.mul(ops.mul(ops.mul(x, factor), factor), power(ops.sub(whole, third, 2)));
  };
  return evaluate(ops, formula, self, other);
}

template <Binary kFunction>
Tensor with_number(const Ops& ops, const Tensor& self, const Scalar& other) {
  return kFunction(ops, self, ops.number(other));
}

template <Binary kFunction>
Tensor of_number(const Ops& ops, const Scalar& self, const Tensor& other) {
  return kFunction(ops, ops.number(self), other);
}

Tensor hardshrink(const Ops& ops, const Tensor& self, const Scalar& lambd) {
  common::check_kind(self.dtype(), common::kFloats);
  return ops.where(ops.le(ops.abs(self), ops.number(lambd)), ops.number(0), self);
}

Tensor softshrink(const Ops& ops, const Tensor& self, const Scalar& lambd) {
  common::check_kind(self.dtype(), common::kFloats);
  common::check_fits("lambd", lambd, self.dtype());
  const auto width = lambd.to<double>();
  if (width < 0) fail(OY_INVALID_ARGUMENT, "'lambd' is {}, but cannot be negative", lambd);
  return evaluate(
      ops, [&](const Tensor& x) { return ops.sub(x, ops.clamp(x, -width, width)); }, self);
}

template <int kSign>
Tensor is_infinity(const Ops& ops, const Tensor& self) {
  return ops.eq(self, ops.number(kSign * HUGE_VAL));
}

Tensor isclose(const Ops& ops, const Tensor& self, const Tensor& other, double rtol, double atol,
               bool equal_nan) {
  if (self.dtype() != other.dtype()) {
    fail(OY_TYPE_MISMATCH, "'self' is {}, so 'other' must be too, but is {}", self.dtype(),
         other.dtype());
  }
  if (std::isnan(rtol + atol) || rtol < 0 || atol < 0) {
    fail(OY_INVALID_ARGUMENT, "'rtol' and 'atol' are {} and {}, but must be 0 or more",
         Scalar(rtol), Scalar(atol));
  }
  Tensor same = ops.eq(self, other);
  if (equal_nan)
    same = ops.logical_or(same, ops.logical_and(ops.ne(self, self), ops.ne(other, other)));
  if (rtol == 0 && atol == 0) return same;
  const Tensor y = ops.as(other, real_dtype(other.dtype()));
  const Tensor error = ops.abs(ops.sub(ops.as(self, y.dtype()), y));
  const Tensor allowed = ops.add(ops.abs(ops.mul(y, ops.number(rtol))), ops.number(atol));
  return ops.logical_or(same, ops.logical_and(ops.isfinite(error), ops.le(error, allowed)));
}

}  // namespace

void define_functions(const Definers& define) {
  const Definer& fixed = define.fixed;
  fixed("sinc(Tensor self) -> Tensor", sinc, {"sinc_", "sinc.out", kCastsToOut});
  fixed("logit(Tensor self, float? eps=None) -> Tensor", logit,
        {"logit_", "logit.out", kCastsToOut});
  fixed("xlogy.Tensor(Tensor self, Tensor other) -> Tensor", xlogy,
        {"xlogy_.Tensor", "xlogy.OutTensor", kCastsToOut});
  fixed("xlogy.Scalar_Other(Tensor self, Scalar other) -> Tensor", with_number<xlogy>,
        {"xlogy_.Scalar_Other"});
  fixed("xlogy.Scalar_Self(Scalar self, Tensor other) -> Tensor", of_number<xlogy>);
  fixed("copysign.Tensor(Tensor self, Tensor other) -> Tensor", copysign,
        {"copysign_.Tensor", "copysign.out", kCastsToOut});
  fixed("copysign.Scalar(Tensor self, Scalar other) -> Tensor", with_number<copysign>,
        {"copysign_.Scalar"});
  fixed("logaddexp(Tensor self, Tensor other) -> Tensor", logaddexp,
        {nullptr, "logaddexp.out", kCastsToOut});
  fixed("hypot(Tensor self, Tensor other) -> Tensor", hypot, {"hypot_", "hypot.out", kCastsToOut});
  fixed("deg2rad(Tensor self) -> Tensor", convert_angle<true>,
        {"deg2rad_", "deg2rad.out", kCastsToOut});
  fixed("rad2deg(Tensor self) -> Tensor", convert_angle<false>,
        {"rad2deg_", "rad2deg.out", kCastsToOut});
  fixed("fmax(Tensor self, Tensor other) -> Tensor", extreme_but_nan<&Ops::gt>,
        {nullptr, "fmax.out", kCastsToOut});
  fixed("fmin(Tensor self, Tensor other) -> Tensor", extreme_but_nan<&Ops::lt>,
        {nullptr, "fmin.out", kCastsToOut});
  fixed("heaviside(Tensor self, Tensor values) -> Tensor", heaviside,
        {"heaviside_", "heaviside.out"});
  fixed("ldexp.Tensor(Tensor self, Tensor other) -> Tensor", ldexp,
        {"ldexp_", "ldexp.out", kCastsToOut});
  fixed("hardshrink(Tensor self, Scalar lambd=0.5) -> Tensor", hardshrink);
  fixed("softshrink(Tensor self, Scalar lambd=0.5) -> Tensor", softshrink);
  fixed("isposinf(Tensor self) -> Tensor", is_infinity<1>);
  fixed("isneginf(Tensor self) -> Tensor", is_infinity<-1>);

  const Definer& implicit = define.implicit;
  implicit(
      "isclose(Tensor self, Tensor other, float rtol=1.0000000000000001e-05, float atol=1e-08, "
      "bool equal_nan=False) -> Tensor",
      isclose);
  implicit("float_power.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor", float_power);
  implicit("float_power.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor",
           with_number<float_power>);
  implicit("float_power.Scalar(Scalar self, Tensor exponent) -> Tensor", power_of_number);
  implicit.alias("special_logit(Tensor self, float? eps=None) -> Tensor", "logit");
  implicit.alias("special_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor",
                 "softmax.int");
  implicit.alias("special_log_softmax(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor",
                 "log_softmax.int");
}

}  // namespace opyard::aten::derived
