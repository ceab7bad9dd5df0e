// Every pointwise operator that has a kernel, with the schema that PyTorch 2.14.1 prints. From this
// table aten defines the operators and their variants, and cpu, meta and cuda make their kernels.
#pragma once

#include <optional>
#include <string_view>

#include "common/pointwise/elements/activations.hpp"
#include "common/pointwise/elements/arithmetic.hpp"
#include "common/pointwise/elements/logic.hpp"
#include "common/pointwise/elements/maths.hpp"
#include "common/pointwise/elements/selection.hpp"
#include "common/pointwise/table.hpp"

// nvcc and the vector loops read this table too, and are spared the definitions of these types.
namespace opyard {
class Tensor;
}

// The rules of the operators that are not plain. They are defined in rules.cpp.
namespace opyard::common::rules {

struct Pointwise;

using OptionalScalar = std::optional<Scalar>;
using OptionalTensor = std::optional<Tensor>;

Pointwise add(const Tensor& self, const Tensor& other, const Scalar& alpha);
Pointwise sub(const Tensor& self, const Tensor& other, const Scalar& alpha);
Pointwise div_mode(const Tensor& self, const Tensor& other, std::optional<std::string_view> mode);
Pointwise pow_by_number(const Tensor& self, const Scalar& exponent);
Pointwise pow_by_tensor(const Tensor& self, const Tensor& exponent);
Pointwise addcdiv(const Tensor& self, const Tensor& a, const Tensor& b, const Scalar& value);
Pointwise lerp(const Tensor& self, const Tensor& end, const Tensor& weight);
Pointwise lerp_by_number(const Tensor& self, const Tensor& end, const Scalar& weight);
Pointwise round_to_decimals(const Tensor& self, int64_t decimals);

Pointwise bitwise_not(const Tensor& self);
Pointwise where(const Tensor& condition, const Tensor& self, const Tensor& other);
Pointwise masked_fill(const Tensor& self, const Tensor& mask, const Scalar& value);
Pointwise clamp(const Tensor& self, const OptionalTensor& min, const OptionalTensor& max);
Pointwise clamp_to_numbers(const Tensor& self, const OptionalScalar& min,
                           const OptionalScalar& max);
Pointwise clamp_min(const Tensor& self, const Scalar& min);
Pointwise clamp_max(const Tensor& self, const Scalar& max);
Pointwise nan_to_num(const Tensor& self, std::optional<double> nan, std::optional<double> posinf,
                     std::optional<double> neginf);

Pointwise gelu(const Tensor& self, std::string_view approximate);
Pointwise gelu_backward(const Tensor& grad_output, const Tensor& self,
                        std::string_view approximate);
Pointwise hardtanh(const Tensor& self, const Scalar& min_val, const Scalar& max_val);
Pointwise prelu(const Tensor& self, const Tensor& weight);
Pointwise threshold(const Tensor& self, const Scalar& threshold, const Scalar& value);
Pointwise threshold_backward(const Tensor& grad_output, const Tensor& self,
                             const Scalar& threshold);

// Also for the composites that stand for these.
void check_mask(const Tensor& mask);

}  // namespace opyard::common::rules

namespace opyard::common::element {

inline constexpr const char* kUnary = "Tensor self";
inline constexpr const char* kBinary = "Tensor self, Tensor other";

inline constexpr auto kOperators = table_of(
    Plain<Abs>{"abs", kUnary, "abs_", "abs.out"},
    Plain<Acos>{"acos", kUnary, "acos_", "acos.out", kCastsToOut},
    Plain<Acosh>{"acosh", kUnary, "acosh_", "acosh.out", kCastsToOut},
    Ruled<rules::add, Add>{"add.Tensor", "Tensor self, Tensor other, *, Scalar alpha=1",
                           "add_.Tensor", "add.out", kCastsToOut},
    Ruled<rules::addcdiv, AddQuotient>{
        "addcdiv", "Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1", "addcdiv_",
        "addcdiv.out", kCastsToOut},
    Plain<AddProduct>{"addcmul", "Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1",
                      "addcmul_", "addcmul.out", kCastsToOut},
    Plain<Asin>{"asin", kUnary, "asin_", "asin.out", kCastsToOut},
    Plain<Asinh>{"asinh", kUnary, "asinh_", "asinh.out", kCastsToOut},
    Plain<Atan>{"atan", kUnary, "atan_", "atan.out", kCastsToOut},
    Plain<Atan2>{"atan2", kBinary, "atan2_", "atan2.out", kCastsToOut},
    Plain<Atanh>{"atanh", kUnary, "atanh_", "atanh.out", kCastsToOut},
    Plain<BitwiseAnd>{"bitwise_and.Tensor", kBinary, "bitwise_and_.Tensor",
                      "bitwise_and.Tensor_out", kCastsToOut},
    Plain<ShiftLeft>{"bitwise_left_shift.Tensor", kBinary, "bitwise_left_shift_.Tensor",
                     "bitwise_left_shift.Tensor_out", kCastsToOut},
    Ruled<rules::bitwise_not, BitwiseNot, LogicalNot>{"bitwise_not", kUnary, "bitwise_not_",
                                                      "bitwise_not.out"},
    Plain<BitwiseOr>{"bitwise_or.Tensor", kBinary, "bitwise_or_.Tensor", "bitwise_or.Tensor_out",
                     kCastsToOut},
    Plain<ShiftRight>{"bitwise_right_shift.Tensor", kBinary, "bitwise_right_shift_.Tensor",
                      "bitwise_right_shift.Tensor_out", kCastsToOut},
    Plain<BitwiseXor>{"bitwise_xor.Tensor", kBinary, "bitwise_xor_.Tensor",
                      "bitwise_xor.Tensor_out", kCastsToOut},
    Plain<Ceil>{"ceil", kUnary, "ceil_", "ceil.out"},
    Ruled<rules::clamp_to_numbers, ClampToNumbers>{
        "clamp", "Tensor self, Scalar? min=None, Scalar? max=None", "clamp_", "clamp.out"},
    Ruled<rules::clamp, Clamp, Maximum, Minimum>{"clamp.Tensor",
                                                 "Tensor self, Tensor? min=None, Tensor? max=None",
                                                 "clamp_.Tensor", "clamp.Tensor_out", kCastsToOut},
    Ruled<rules::clamp_max, ClampToNumbers>{"clamp_max", "Tensor self, Scalar max", "clamp_max_",
                                            "clamp_max.out"},
    Ruled<rules::clamp_min, ClampToNumbers>{"clamp_min", "Tensor self, Scalar min", "clamp_min_",
                                            "clamp_min.out"},
    Plain<Cos>{"cos", kUnary, "cos_", "cos.out", kCastsToOut},
    Plain<Cosh>{"cosh", kUnary, "cosh_", "cosh.out", kCastsToOut},
    Plain<Div>{"div.Tensor", kBinary, "div_.Tensor", "div.out", kCastsToOut},
    Ruled<rules::div_mode, Div, DivFloor, DivTrunc>{
        "div.Tensor_mode", "Tensor self, Tensor other, *, str? rounding_mode", "div_.Tensor_mode",
        "div.out_mode", kCastsToOut},
    Plain<Elu>{"elu", "Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1", "elu_",
               "elu.out"},
    Plain<Equal>{"eq.Tensor", kBinary, "eq_.Tensor", "eq.Tensor_out", kCastsToOut},
    Plain<Erf>{"erf", kUnary, "erf_", "erf.out", kCastsToOut},
    Plain<Erfc>{"erfc", kUnary, "erfc_", "erfc.out", kCastsToOut},
    Plain<Exp>{"exp", kUnary, "exp_", "exp.out", kCastsToOut},
    Plain<Exp2>{"exp2", kUnary, "exp2_", "exp2.out", kCastsToOut},
    Plain<Expm1>{"expm1", kUnary, "expm1_", "expm1.out", kCastsToOut},
    Plain<Floor>{"floor", kUnary, "floor_", "floor.out"},
    Plain<DivFloor>{"floor_divide", kBinary, "floor_divide_.Tensor", "floor_divide.out",
                    kCastsToOut},
    Plain<Fmod>{"fmod.Tensor", kBinary, "fmod_.Tensor", "fmod.Tensor_out", kCastsToOut},
    Plain<Frac>{"frac", kUnary, "frac_", "frac.out"},
    Plain<GreaterOrEqual>{"ge.Tensor", kBinary, "ge_.Tensor", "ge.Tensor_out", kCastsToOut},
    Ruled<rules::gelu, Gelu, GeluTanh>{"gelu", "Tensor self, *, str approximate=\"none\"", "gelu_",
                                       "gelu.out"},
    Ruled<rules::gelu_backward, GeluBackward, GeluTanhBackward>{
        "gelu_backward", "Tensor grad_output, Tensor self, *, str approximate=\"none\""},
    Plain<Greater>{"gt.Tensor", kBinary, "gt_.Tensor", "gt.Tensor_out", kCastsToOut},
    Plain<HardSigmoid>{"hardsigmoid", kUnary, "hardsigmoid_", "hardsigmoid.out"},
    Plain<HardSwish>{"hardswish", kUnary, "hardswish_", "hardswish.out"},
    Ruled<rules::hardtanh, ClampToNumbers>{"hardtanh",
                                           "Tensor self, Scalar min_val=-1, Scalar max_val=1",
                                           "hardtanh_", "hardtanh.out"},
    Plain<IsInf>{"isinf", kUnary, nullptr, "isinf.out"},
    Plain<IsNan>{"isnan", kUnary, nullptr, "isnan.out"},
    Plain<LessOrEqual>{"le.Tensor", kBinary, "le_.Tensor", "le.Tensor_out", kCastsToOut},
    Plain<LeakyRelu>{"leaky_relu", "Tensor self, Scalar negative_slope=0.01", "leaky_relu_",
                     "leaky_relu.out"},
    Ruled<rules::lerp_by_number, LerpByNumber>{"lerp.Scalar",
                                               "Tensor self, Tensor end, Scalar weight",
                                               "lerp_.Scalar", "lerp.Scalar_out", kCastsToOut},
    Ruled<rules::lerp, Lerp>{"lerp.Tensor", "Tensor self, Tensor end, Tensor weight",
                             "lerp_.Tensor", "lerp.Tensor_out"},
    Plain<Lgamma>{"lgamma", kUnary, "lgamma_", "lgamma.out", kCastsToOut},
    Plain<Log>{"log", kUnary, "log_", "log.out", kCastsToOut},
    Plain<Log10>{"log10", kUnary, "log10_", "log10.out", kCastsToOut},
    Plain<Log1p>{"log1p", kUnary, "log1p_", "log1p.out", kCastsToOut},
    Plain<Log2>{"log2", kUnary, "log2_", "log2.out", kCastsToOut},
    Plain<LogicalAnd>{"logical_and", kBinary, "logical_and_", "logical_and.out", kCastsToOut},
    Plain<LogicalNot>{"logical_not", kUnary, "logical_not_", "logical_not.out", kCastsToOut},
    Plain<LogicalOr>{"logical_or", kBinary, "logical_or_", "logical_or.out", kCastsToOut},
    Plain<LogicalXor>{"logical_xor", kBinary, "logical_xor_", "logical_xor.out", kCastsToOut},
    Plain<Less>{"lt.Tensor", kBinary, "lt_.Tensor", "lt.Tensor_out", kCastsToOut},
    Ruled<rules::masked_fill, MaskedFill>{"masked_fill.Scalar",
                                          "Tensor self, Tensor mask, Scalar value",
                                          "masked_fill_.Scalar", "masked_fill.Scalar_out"},
    Plain<Maximum>{"maximum", kBinary, nullptr, "maximum.out", kCastsToOut},
    Plain<Minimum>{"minimum", kBinary, nullptr, "minimum.out", kCastsToOut},
    Plain<Mish>{"mish", kUnary, "mish_", "mish.out"},
    Plain<Mul>{"mul.Tensor", kBinary, "mul_.Tensor", "mul.out", kCastsToOut},
    Ruled<rules::nan_to_num, NanToNum>{
        "nan_to_num", "Tensor self, float? nan=None, float? posinf=None, float? neginf=None",
        "nan_to_num_", "nan_to_num.out"},
    Plain<NotEqual>{"ne.Tensor", kBinary, "ne_.Tensor", "ne.Tensor_out", kCastsToOut},
    Plain<Neg>{"neg", kUnary, "neg_", "neg.out"},
    Ruled<rules::pow_by_number, PowByNumber, Square, Cube, Sqrt, Rsqrt, Reciprocal>{
        "pow.Tensor_Scalar", "Tensor self, Scalar exponent", "pow_.Scalar", "pow.Tensor_Scalar_out",
        kCastsToOut},
    Ruled<rules::pow_by_tensor, Pow>{"pow.Tensor_Tensor", "Tensor self, Tensor exponent",
                                     "pow_.Tensor", "pow.Tensor_Tensor_out", kCastsToOut},
    Ruled<rules::prelu, Prelu>{"_prelu_kernel", "Tensor self, Tensor weight"},
    Plain<Reciprocal>{"reciprocal", kUnary, "reciprocal_", "reciprocal.out", kCastsToOut},
    Plain<Relu>{"relu", kUnary, "relu_", "relu.out"},
    Plain<Remainder>{"remainder.Tensor", kBinary, "remainder_.Tensor", "remainder.Tensor_out",
                     kCastsToOut},
    Plain<Round>{"round", kUnary, "round_", "round.out"},
    Ruled<rules::round_to_decimals, Round, RoundToDecimals>{
        "round.decimals", "Tensor self, *, int decimals", "round_.decimals", "round.decimals_out"},
    Plain<Rsqrt>{"rsqrt", kUnary, "rsqrt_", "rsqrt.out", kCastsToOut},
    Plain<Sigmoid>{"sigmoid", kUnary, "sigmoid_", "sigmoid.out", kCastsToOut},
    Plain<Sign>{"sign", kUnary, "sign_", "sign.out"},
    Plain<SignBit>{"signbit", kUnary, nullptr, "signbit.out"},
    Plain<Silu>{"silu", kUnary, "silu_", "silu.out"},
    Plain<Sin>{"sin", kUnary, "sin_", "sin.out", kCastsToOut},
    Plain<Sinh>{"sinh", kUnary, "sinh_", "sinh.out", kCastsToOut},
    Plain<Softplus>{"softplus", "Tensor self, Scalar beta=1, Scalar threshold=20", nullptr,
                    "softplus.out"},
    Plain<Sqrt>{"sqrt", kUnary, "sqrt_", "sqrt.out", kCastsToOut},
    Ruled<rules::sub, Sub>{"sub.Tensor", "Tensor self, Tensor other, *, Scalar alpha=1",
                           "sub_.Tensor", "sub.out", kCastsToOut},
    Plain<Tan>{"tan", kUnary, "tan_", "tan.out", kCastsToOut},
    Plain<Tanh>{"tanh", kUnary, "tanh_", "tanh.out", kCastsToOut},
    Ruled<rules::threshold, Threshold>{"threshold", "Tensor self, Scalar threshold, Scalar value",
                                       "threshold_", "threshold.out", kCastsToOut},
    Ruled<rules::threshold_backward, ThresholdBackward>{
        "threshold_backward", "Tensor grad_output, Tensor self, Scalar threshold"},
    Plain<Trunc>{"trunc", kUnary, "trunc_", "trunc.out"},
    Ruled<rules::where, Where>{"where.self", "Tensor condition, Tensor self, Tensor other", nullptr,
                               "where.self_out"});

}  // namespace opyard::common::element
