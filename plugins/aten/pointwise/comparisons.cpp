// Comparisons, tests, and choices between two values.
#include <cmath>

#include "aten/definer.hpp"
#include "common/pointwise/operators.hpp"

namespace opyard::aten {
namespace {

Tensor isfinite(const Ops& ops, const Tensor& self) {
  if (!is_floating(self.dtype())) return ops.ones_like(self, DType::Bool);
  return ops.lt_scalar(ops.abs(self), HUGE_VAL);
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

template <Operator Ops::* kBeats>
Tensor extreme_but_nan(const Ops& ops, const Tensor& self, const Tensor& other) {
  return ops.where(ops.logical_or((ops.*kBeats)(self, other), ops.ne(other, other)), self, other);
}

Tensor masked_fill(const Ops& ops, const Tensor& self, const Tensor& mask, const Tensor& value) {
  rules::check_mask(mask);
  if (value.dim() != 0) {
    fail(OY_INVALID_ARGUMENT, "'value' has shape {}, but must be 0-dimensional: use aten::where",
         value.sym_sizes());
  }
  return ops.contiguous(ops.where(mask, ops.to_dtype(value, self.dtype()), self));
}

}  // namespace

void define_comparisons(const Definer& define) {
  define.composite("eq.Scalar(Tensor self, Scalar other)", Alias{"eq.Tensor", kSecond},
                   kInPlace | kCastingOut);
  define.composite("ne.Scalar(Tensor self, Scalar other)", Alias{"ne.Tensor", kSecond},
                   kInPlace | kCastingOut);
  define.composite("lt.Scalar(Tensor self, Scalar other)", Alias{"lt.Tensor", kSecond},
                   kInPlace | kCastingOut);
  define.composite("le.Scalar(Tensor self, Scalar other)", Alias{"le.Tensor", kSecond},
                   kInPlace | kCastingOut);
  define.composite("gt.Scalar(Tensor self, Scalar other)", Alias{"gt.Tensor", kSecond},
                   kInPlace | kCastingOut);
  define.composite("ge.Scalar(Tensor self, Scalar other)", Alias{"ge.Tensor", kSecond},
                   kInPlace | kCastingOut);
  define.implicit("not_equal.Scalar(Tensor self, Scalar other)", Alias{"ne.Scalar"},
                  kInPlace | kCastingOut);
  define.implicit("not_equal.Tensor(Tensor self, Tensor other)", Alias{"ne.Tensor"},
                  kInPlace | kCastingOut);
  define.implicit("less.Scalar(Tensor self, Scalar other)", Alias{"lt.Scalar"},
                  kInPlace | kCastingOut);
  define.implicit("less.Tensor(Tensor self, Tensor other)", Alias{"lt.Tensor"},
                  kInPlace | kCastingOut);
  define.implicit("less_equal.Scalar(Tensor self, Scalar other)", Alias{"le.Scalar"},
                  kInPlace | kCastingOut);
  define.implicit("less_equal.Tensor(Tensor self, Tensor other)", Alias{"le.Tensor"},
                  kInPlace | kCastingOut);
  define.implicit("greater.Scalar(Tensor self, Scalar other)", Alias{"gt.Scalar"},
                  kInPlace | kCastingOut);
  define.implicit("greater.Tensor(Tensor self, Tensor other)", Alias{"gt.Tensor"},
                  kInPlace | kCastingOut);
  define.implicit("greater_equal.Scalar(Tensor self, Scalar other)", Alias{"ge.Scalar"},
                  kInPlace | kCastingOut);
  define.implicit("greater_equal.Tensor(Tensor self, Tensor other)", Alias{"ge.Tensor"},
                  kInPlace | kCastingOut);

  define.implicit("isfinite(Tensor self)", isfinite);
  define.composite("isposinf(Tensor self)", is_infinity<1>);
  define.composite("isneginf(Tensor self)", is_infinity<-1>);
  define.implicit(
      "isclose(Tensor self, Tensor other, float rtol=1.0000000000000001e-05, float atol=1e-08, "
      "bool equal_nan=False)",
      isclose);

  define.implicit("max.other(Tensor self, Tensor other)", Alias{"maximum"},
                  {kCastingOut, "max.out"});
  define.implicit("min.other(Tensor self, Tensor other)", Alias{"minimum"},
                  {kCastingOut, "min.out"});
  define.composite("fmax(Tensor self, Tensor other)", extreme_but_nan<&Ops::gt>, kCastingOut);
  define.composite("fmin(Tensor self, Tensor other)", extreme_but_nan<&Ops::lt>, kCastingOut);
  define.composite("clamp_max.Tensor(Tensor self, Tensor max)", Alias{"minimum"},
                   kInPlace | kCastingOut);
  define.composite("clamp_min.Tensor(Tensor self, Tensor min)", Alias{"maximum"},
                   kInPlace | kCastingOut);
  define.implicit("clip(Tensor self, Scalar? min=None, Scalar? max=None)", Alias{"clamp"},
                  kInPlace | kOut);
  define.implicit("clip.Tensor(Tensor self, Tensor? min=None, Tensor? max=None)",
                  Alias{"clamp.Tensor"}, kInPlace | kCastingOut);

  define.implicit("where.Scalar(Tensor condition, Scalar self, Scalar other)",
                  Alias{"where.self", kSecond | kThird});
  define.implicit("where.ScalarOther(Tensor condition, Tensor self, Scalar other)",
                  Alias{"where.self", kThird});
  define.implicit("where.ScalarSelf(Tensor condition, Scalar self, Tensor other)",
                  Alias{"where.self", kSecond});
  define.composite("masked_fill.Tensor(Tensor self, Tensor mask, Tensor value)", masked_fill,
                   kInPlace | kOut);
}

}  // namespace opyard::aten
