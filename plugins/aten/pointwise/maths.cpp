// Maths functions made of others. Each takes its steps in float32 or float64, and rounds once.
#include <cmath>
#include <numbers>

#include "aten/checks.hpp"
#include "aten/definer.hpp"

namespace opyard::aten {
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

}  // namespace

void define_maths(const Definer& define) {
  define.composite("sinc(Tensor self)", sinc, kInPlace | kCastingOut);
  define.composite("logit(Tensor self, float? eps=None)", logit, kInPlace | kCastingOut);
  define.composite("xlogy.Tensor(Tensor self, Tensor other)", xlogy,
                   {kInPlace | kCastingOut, "xlogy_.Tensor", "xlogy.OutTensor"});
  define.composite("xlogy.Scalar_Other(Tensor self, Scalar other)", with_number<xlogy>, kInPlace);
  define.composite("xlogy.Scalar_Self(Scalar self, Tensor other)", of_number<xlogy>);
  define.composite("copysign.Tensor(Tensor self, Tensor other)", copysign,
                   {kInPlace | kCastingOut, "copysign_.Tensor", "copysign.out"});
  define.composite("copysign.Scalar(Tensor self, Scalar other)", with_number<copysign>, kInPlace);
  define.composite("logaddexp(Tensor self, Tensor other)", logaddexp, kCastingOut);
  define.composite("hypot(Tensor self, Tensor other)", hypot, kInPlace | kCastingOut);
  define.composite("deg2rad(Tensor self)", convert_angle<true>, kInPlace | kCastingOut);
  define.composite("rad2deg(Tensor self)", convert_angle<false>, kInPlace | kCastingOut);
  define.composite("heaviside(Tensor self, Tensor values)", heaviside, kInPlace | kOut);
  define.composite("ldexp.Tensor(Tensor self, Tensor other)", ldexp,
                   {kInPlace | kCastingOut, "ldexp_", "ldexp.out"});
  define.implicit("float_power.Tensor_Tensor(Tensor self, Tensor exponent)", float_power);
  define.implicit("float_power.Tensor_Scalar(Tensor self, Scalar exponent)",
                  with_number<float_power>);
  define.implicit("float_power.Scalar(Scalar self, Tensor exponent)", power_of_number);

  define.implicit("arccos(Tensor self)", Alias{"acos"}, kInPlace | kCastingOut);
  define.implicit("arccosh(Tensor self)", Alias{"acosh"}, kInPlace | kCastingOut);
  define.implicit("arcsin(Tensor self)", Alias{"asin"}, kInPlace | kCastingOut);
  define.implicit("arcsinh(Tensor self)", Alias{"asinh"}, kInPlace | kCastingOut);
  define.implicit("arctan(Tensor self)", Alias{"atan"}, kInPlace | kCastingOut);
  define.implicit("arctan2(Tensor self, Tensor other)", Alias{"atan2"}, kInPlace | kCastingOut);
  define.implicit("arctanh(Tensor self)", Alias{"atanh"}, kInPlace | kCastingOut);
  define.implicit("special_erf(Tensor self)", Alias{"erf"}, kCastingOut);
  define.implicit("special_expit(Tensor self)", Alias{"sigmoid"}, kCastingOut);
  define.implicit("special_logit(Tensor self, float? eps=None)", Alias{"logit"});
}

}  // namespace opyard::aten
