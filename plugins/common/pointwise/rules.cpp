#include "common/pointwise/rules.hpp"

#include <cmath>
#include <limits>

namespace opyard::common::rules {
namespace {

template <class... Inputs>
Pointwise plan_in(DType dtype, const FunctionFacts& function, const Inputs&... inputs) {
  if (function.promotes_to_float && (kind_of(dtype) & (kBool | kIntegers)) != 0) {
    dtype = kDefaultFloat;
  }
  check_kind(dtype, function.kinds);
  return {&function, dtype, sizeof...(Inputs), {&inputs...}};
}

template <class Function, class... Inputs>
Pointwise pointwise(const Inputs&... inputs) {
  static_assert(sizeof...(Inputs) == Function::kInputs);
  return promoted(kFacts<Function>, inputs...);
}

DType promoted_by(DType dtype, const Scalar& number) {
  const DType own = default_dtype(number);
  return kind_of(dtype) != 0 && kind_of(own) > kind_of(dtype) ? own : dtype;
}

// The number as an element of `dtype` holds it.
Scalar parameter(const char* name, const Scalar& number, DType dtype) {
  check_fits(name, number, dtype);
  return with_element_type(dtype, [&]<class T>(T) -> Scalar {
    using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
    return convert<Wide>(convert_scalar<T>(number));
  });
}

void check_alpha(const Scalar& alpha, DType dtype) {
  if (alpha.is_int() && alpha.to<int64_t>() == 1) [[likely]] {
    return;
  }
  if (alpha.is_bool() && dtype != DType::Bool) {
    fail(OY_TYPE_MISMATCH, "'alpha' is {}, but a result of {} needs a number", alpha, dtype);
  }
  if (alpha.is_float() && !is_floating(dtype)) {
    fail(OY_TYPE_MISMATCH, "'alpha' is {}, but a result of {} needs an integer", alpha, dtype);
  }
  check_fits("alpha", alpha, dtype);
}

void check_same_dtype(const char* name, const Tensor& tensor, const Tensor& self) {
  if (tensor.dtype() == self.dtype()) return;
  fail(OY_TYPE_MISMATCH, "'{}' is {}, but 'self' is {}: convert one with aten::to.dtype", name,
       tensor.dtype(), self.dtype());
}

// For an operand that is a plain integer, if its value is known.
void check_number_fits(const char* name, const Tensor& operand, DType dtype) {
  const bool is_known = operand.device() == Device::cpu() && !operand.is_fake();
  if (operand.is_wrapped_number() && operand.dtype() == DType::Int64 && is_known &&
      !is_floating(dtype)) {
    check_fits(name, operand.values<int64_t>()[0], dtype);
  }
}

[[noreturn]] void refuse_unbounded() {
  fail(OY_INVALID_ARGUMENT, "'min' and 'max' are both None: give at least one");
}

bool uses_tanh(std::string_view approximate) {
  if (approximate == "none") return false;
  if (approximate == "tanh") return true;
  fail(OY_INVALID_ARGUMENT, R"('approximate' is "{}", but must be "none" or "tanh")", approximate);
}

double highest_finite(DType dtype) {
  if (dtype == DType::Float16) return 65504;
  if (dtype == DType::BFloat16) return 0x1.FEp127;
  return dtype == DType::Float32 ? std::numeric_limits<float>::max()
                                 : std::numeric_limits<double>::max();
}

// The cheaper function that a power comes to, if there is one.
const FunctionFacts* special_power(double exponent, DType dtype) {
  if (exponent == 2) return &kFacts<element::Square>;
  if (exponent == 3) return &kFacts<element::Cube>;
  // The roots differ from pow() at -0 and -inf, and PyTorch takes them for all but float16.
  if (!is_floating(dtype) || dtype == DType::Float16) return nullptr;
  if (exponent == 0.5) return &kFacts<element::Sqrt>;
  if (exponent == -0.5) return &kFacts<element::Rsqrt>;
  return exponent == -1 ? &kFacts<element::Reciprocal> : nullptr;
}

}  // namespace

Pointwise promoted(const FunctionFacts& function, const Tensor& a) {
  return plan_in(result_type(a), function, a);
}

Pointwise promoted(const FunctionFacts& function, const Tensor& a, const Tensor& b) {
  return plan_in(result_type(a, b), function, a, b);
}

Pointwise promoted(const FunctionFacts& function, const Tensor& a, const Tensor& b,
                   const Tensor& c) {
  return plan_in(result_type(a, b, c), function, a, b, c);
}

Scalar factor(const char* name, const Scalar& number, const Pointwise& plan) {
  return parameter(name, number, arithmetic_dtype(plan.dtype));
}

Pointwise add(const Tensor& self, const Tensor& other, const Scalar& alpha) {
  Pointwise plan = pointwise<element::Add>(self, other);
  check_alpha(alpha, plan.dtype);
  plan.parameters[0] = alpha;
  return plan;
}

Pointwise sub(const Tensor& self, const Tensor& other, const Scalar& alpha) {
  if (self.dtype() == DType::Bool || other.dtype() == DType::Bool) {
    fail(OY_TYPE_MISMATCH,
         "cannot subtract with a bool operand (the dtypes are {} and {}): convert it to a number",
         self.dtype(), other.dtype());
  }
  Pointwise plan = add(self, other, alpha);
  plan.function = &kFacts<element::Sub>;
  return plan;
}

Pointwise div_mode(const Tensor& self, const Tensor& other, std::optional<std::string_view> mode) {
  if (!mode) return pointwise<element::Div>(self, other);
  if (*mode == "trunc") return pointwise<element::DivTrunc>(self, other);
  if (*mode == "floor") return pointwise<element::DivFloor>(self, other);
  fail(OY_INVALID_ARGUMENT, R"('rounding_mode' is "{}", but must be None, "trunc" or "floor")",
       *mode);
}

Pointwise pow_by_number(const Tensor& self, const Scalar& exponent) {
  const DType dtype = promoted_by(self.dtype(), exponent);
  const auto power = exponent.to<double>();
  if (!is_floating(dtype) && power < 0) {
    fail(OY_INVALID_ARGUMENT,
         "'exponent' is {}, but {} cannot hold a negative power: give a floating-point exponent",
         exponent, dtype);
  }
  if (const FunctionFacts* special = special_power(power, dtype)) {
    return plan_in(dtype, *special, self);
  }
  Pointwise plan = plan_in(dtype, kFacts<element::PowByNumber>, self);
  plan.parameters[0] = parameter("exponent", exponent, dtype);
  return plan;
}

Pointwise pow_by_tensor(const Tensor& self, const Tensor& exponent) {
  Pointwise plan = pointwise<element::Pow>(self, exponent);
  if (self.is_wrapped_number()) plan.layout = Pointwise::Layout::Contiguous;
  return plan;
}

Pointwise addcdiv(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& value) {
  if (!is_floating(a.dtype()) && !is_floating(b.dtype())) {
    fail(OY_TYPE_MISMATCH,
         "'tensor1' is {} and 'tensor2' is {}, but one must be of a floating-point dtype",
         a.dtype(), b.dtype());
  }
  Pointwise plan = pointwise<element::AddQuotient>(self, a, b);
  plan.parameters[0] = factor("value", value, plan);
  return plan;
}

Pointwise lerp(const Tensor& self, const Tensor& end, const Tensor& weight) {
  check_same_dtype("end", end, self);
  if (weight.dim() > 0) check_same_dtype("weight", weight, self);
  return pointwise<element::Lerp>(self, end, weight);
}

Pointwise lerp_by_number(const Tensor& self, const Tensor& end, const Scalar& weight) {
  check_same_dtype("end", end, self);
  Pointwise plan = pointwise<element::LerpByNumber>(self, end);
  plan.parameters[0] = factor("weight", weight, plan);
  return plan;
}

Pointwise round_to_decimals(const Tensor& self, int64_t decimals) {
  if (decimals == 0) return pointwise<element::Round>(self);
  Pointwise plan = pointwise<element::RoundToDecimals>(self);
  plan.parameters = {std::pow(10.0, std::fabs(static_cast<double>(decimals))), decimals, 0};
  return plan;
}

Pointwise bitwise_not(const Tensor& self) {
  if (self.dtype() == DType::Bool) return pointwise<element::LogicalNot>(self);
  return pointwise<element::BitwiseNot>(self);
}

Pointwise where(const Tensor& condition, const Tensor& self, const Tensor& other) {
  if (condition.dtype() != DType::Bool && condition.dtype() != DType::UInt8) {
    fail(OY_TYPE_MISMATCH, "'condition' is {}, but must be bool: compare it with 0",
         condition.dtype());
  }
  Pointwise plan =
      plan_in(result_type(self, other), kFacts<element::Where>, condition, self, other);
  check_number_fits("self", self, plan.dtype);
  check_number_fits("other", other, plan.dtype);
  plan.mask = &condition;
  return plan;
}

void check_mask(const Tensor& mask) {
  if (mask.dtype() == DType::Bool) return;
  fail(OY_TYPE_MISMATCH, "'mask' is {}, but must be bool: compare it with 0", mask.dtype());
}

Pointwise masked_fill(const Tensor& self, const Tensor& mask, const Scalar& value) {
  check_mask(mask);
  Pointwise plan = plan_in(self.dtype(), kFacts<element::MaskedFill>, self, mask);
  plan.parameters[0] = parameter("value", value, plan.dtype);
  plan.layout = Pointwise::Layout::Contiguous;
  return plan;
}

Pointwise clamp(const Tensor& self, const OptionalTensor& min, const OptionalTensor& max) {
  if (min && max) return pointwise<element::Clamp>(self, *min, *max);
  if (min) return pointwise<element::Maximum>(self, *min);
  if (max) return pointwise<element::Minimum>(self, *max);
  refuse_unbounded();
}

Pointwise clamp_to_numbers(const Tensor& self, const OptionalScalar& min,
                           const OptionalScalar& max) {
  if (!min && !max) refuse_unbounded();
  const DType dtype =
      promoted_by(promoted_by(self.dtype(), min.value_or(false)), max.value_or(false));
  Pointwise plan = plan_in(dtype, kFacts<element::ClampToNumbers>, self);
  if (is_floating(dtype)) {
    plan.parameters = {-HUGE_VAL, HUGE_VAL, 0};
  } else {
    plan.parameters = {std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max(), 0};
  }
  if (min) plan.parameters[0] = parameter("min", *min, dtype);
  if (max) plan.parameters[1] = parameter("max", *max, dtype);
  return plan;
}

Pointwise clamp_min(const Tensor& self, const Scalar& min) {
  return clamp_to_numbers(self, min, std::nullopt);
}

Pointwise clamp_max(const Tensor& self, const Scalar& max) {
  return clamp_to_numbers(self, std::nullopt, max);
}

Pointwise nan_to_num(const Tensor& self, std::optional<double> nan, std::optional<double> posinf,
                     std::optional<double> neginf) {
  Pointwise plan = pointwise<element::NanToNum>(self);
  plan.layout = Pointwise::Layout::LikeFirst;
  const double highest = highest_finite(plan.dtype);
  plan.parameters = {nan.value_or(0), posinf.value_or(highest), neginf.value_or(-highest)};
  return plan;
}

Pointwise gelu(const Tensor& self, std::string_view approximate) {
  if (uses_tanh(approximate)) return pointwise<element::GeluTanh>(self);
  return pointwise<element::Gelu>(self);
}

Pointwise gelu_backward(const Tensor& grad_output, const Tensor& self,
                        std::string_view approximate) {
  if (uses_tanh(approximate)) return pointwise<element::GeluTanhBackward>(grad_output, self);
  return pointwise<element::GeluBackward>(grad_output, self);
}

// Unlike clamp, it keeps an integer dtype, and cuts the limits to whole numbers.
Pointwise hardtanh(const Tensor& self, const Scalar& min_val, const Scalar& max_val) {
  Pointwise plan = pointwise<element::ClampToNumbers>(self);
  plan.layout = Pointwise::Layout::LikeFirst;
  const auto limit = [&](const char* name, const Scalar& given) {
    const Scalar number = is_floating(plan.dtype) ? given : parameter(name, given, DType::Int64);
    if (plan.dtype == DType::UInt8 && number.to<int64_t>() < 0) {
      fail(OY_INVALID_ARGUMENT, "'{}' is {}, but uint8 has no negative numbers", name, given);
    }
    return parameter(name, number, plan.dtype);
  };
  plan.parameters = {limit("min_val", min_val), limit("max_val", max_val), 0};
  return plan;
}

Pointwise prelu(const Tensor& self, const Tensor& weight) {
  check_same_dtype("weight", weight, self);
  Pointwise plan = pointwise<element::Prelu>(self, weight);
  plan.layout = Pointwise::Layout::LikeFirst;
  return plan;
}

Pointwise threshold(const Tensor& self, const Scalar& threshold, const Scalar& value) {
  Pointwise plan = pointwise<element::Threshold>(self);
  plan.parameters = {factor("threshold", threshold, plan), parameter("value", value, plan.dtype),
                     0};
  return plan;
}

// `self` goes first, because its layout counts for more.
Pointwise threshold_backward(const Tensor& grad_output, const Tensor& self,
                             const Scalar& threshold) {
  Pointwise plan = pointwise<element::ThresholdBackward>(self, grad_output);
  plan.parameters[0] = factor("threshold", threshold, plan);
  return plan;
}

}  // namespace opyard::common::rules
