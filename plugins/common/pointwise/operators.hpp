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
    Plain<Abs>{"abs", kUnary, kInPlace | kOut}, Plain<Acos>{"acos", kUnary, kInPlace | kCastingOut},
    Plain<Acosh>{"acosh", kUnary, kInPlace | kCastingOut},
    Ruled<rules::add, Add>{"add.Tensor",
                           "Tensor self, Tensor other, *, Scalar alpha=1",
                           {kInPlace | kCastingOut, "add_.Tensor", "add.out"}},
    Ruled<rules::addcdiv, AddQuotient>{
        "addcdiv", "Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1",
        kInPlace | kCastingOut},
    Plain<AddProduct>{"addcmul", "Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1",
                      kInPlace | kCastingOut},
    Plain<Asin>{"asin", kUnary, kInPlace | kCastingOut},
    Plain<Asinh>{"asinh", kUnary, kInPlace | kCastingOut},
    Plain<Atan>{"atan", kUnary, kInPlace | kCastingOut},
    Plain<Atan2>{"atan2", kBinary, kInPlace | kCastingOut},
    Plain<Atanh>{"atanh", kUnary, kInPlace | kCastingOut},
    Plain<BitwiseAnd>{"bitwise_and.Tensor", kBinary, kInPlace | kCastingOut},
    Plain<ShiftLeft>{"bitwise_left_shift.Tensor", kBinary, kInPlace | kCastingOut},
    Ruled<rules::bitwise_not, BitwiseNot, LogicalNot>{"bitwise_not", kUnary, kInPlace | kOut},
    Plain<BitwiseOr>{"bitwise_or.Tensor", kBinary, kInPlace | kCastingOut},
    Plain<ShiftRight>{"bitwise_right_shift.Tensor", kBinary, kInPlace | kCastingOut},
    Plain<BitwiseXor>{"bitwise_xor.Tensor", kBinary, kInPlace | kCastingOut},
    Plain<Ceil>{"ceil", kUnary, kInPlace | kOut},
    Ruled<rules::clamp_to_numbers, ClampToNumbers>{
        "clamp", "Tensor self, Scalar? min=None, Scalar? max=None", kInPlace | kOut},
    Ruled<rules::clamp, Clamp, Maximum, Minimum>{
        "clamp.Tensor", "Tensor self, Tensor? min=None, Tensor? max=None", kInPlace | kCastingOut},
    Ruled<rules::clamp_max, ClampToNumbers>{"clamp_max", "Tensor self, Scalar max",
                                            kInPlace | kOut},
    Ruled<rules::clamp_min, ClampToNumbers>{"clamp_min", "Tensor self, Scalar min",
                                            kInPlace | kOut},
    Plain<Cos>{"cos", kUnary, kInPlace | kCastingOut},
    Plain<Cosh>{"cosh", kUnary, kInPlace | kCastingOut},
    Plain<Div>{"div.Tensor", kBinary, {kInPlace | kCastingOut, "div_.Tensor", "div.out"}},
    Ruled<rules::div_mode, Div, DivFloor, DivTrunc>{
        "div.Tensor_mode",
        "Tensor self, Tensor other, *, str? rounding_mode",
        {kInPlace | kCastingOut, "div_.Tensor_mode", "div.out_mode"}},
    Plain<Elu>{"elu", "Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1",
               kInPlace | kOut},
    Plain<Equal>{"eq.Tensor", kBinary, kInPlace | kCastingOut},
    Plain<Erf>{"erf", kUnary, kInPlace | kCastingOut},
    Plain<Erfc>{"erfc", kUnary, kInPlace | kCastingOut},
    Plain<Exp>{"exp", kUnary, kInPlace | kCastingOut},
    Plain<Exp2>{"exp2", kUnary, kInPlace | kCastingOut},
    Plain<Expm1>{"expm1", kUnary, kInPlace | kCastingOut},
    Plain<Floor>{"floor", kUnary, kInPlace | kOut},
    Plain<DivFloor>{"floor_divide", kBinary, {kInPlace | kCastingOut, "floor_divide_.Tensor"}},
    Plain<Fmod>{"fmod.Tensor", kBinary, kInPlace | kCastingOut},
    Plain<Frac>{"frac", kUnary, kInPlace | kOut},
    Plain<GreaterOrEqual>{"ge.Tensor", kBinary, kInPlace | kCastingOut},
    Ruled<rules::gelu, Gelu, GeluTanh>{"gelu", "Tensor self, *, str approximate=\"none\"",
                                       kInPlace | kOut},
    Ruled<rules::gelu_backward, GeluBackward, GeluTanhBackward>{
        "gelu_backward", "Tensor grad_output, Tensor self, *, str approximate=\"none\""},
    Plain<Greater>{"gt.Tensor", kBinary, kInPlace | kCastingOut},
    Plain<HardSigmoid>{"hardsigmoid", kUnary, kInPlace | kOut},
    Plain<HardSwish>{"hardswish", kUnary, kInPlace | kOut},
    Ruled<rules::hardtanh, ClampToNumbers>{
        "hardtanh", "Tensor self, Scalar min_val=-1, Scalar max_val=1", kInPlace | kOut},
    Plain<IsInf>{"isinf", kUnary, kOut}, Plain<IsNan>{"isnan", kUnary, kOut},
    Plain<LessOrEqual>{"le.Tensor", kBinary, kInPlace | kCastingOut},
    Plain<LeakyRelu>{"leaky_relu", "Tensor self, Scalar negative_slope=0.01", kInPlace | kOut},
    Ruled<rules::lerp_by_number, LerpByNumber>{
        "lerp.Scalar", "Tensor self, Tensor end, Scalar weight", kInPlace | kCastingOut},
    Ruled<rules::lerp, Lerp>{"lerp.Tensor", "Tensor self, Tensor end, Tensor weight",
                             kInPlace | kOut},
    Plain<Lgamma>{"lgamma", kUnary, kInPlace | kCastingOut},
    Plain<Log>{"log", kUnary, kInPlace | kCastingOut},
    Plain<Log10>{"log10", kUnary, kInPlace | kCastingOut},
    Plain<Log1p>{"log1p", kUnary, kInPlace | kCastingOut},
    Plain<Log2>{"log2", kUnary, kInPlace | kCastingOut},
    Plain<LogicalAnd>{"logical_and", kBinary, kInPlace | kCastingOut},
    Plain<LogicalNot>{"logical_not", kUnary, kInPlace | kCastingOut},
    Plain<LogicalOr>{"logical_or", kBinary, kInPlace | kCastingOut},
    Plain<LogicalXor>{"logical_xor", kBinary, kInPlace | kCastingOut},
    Plain<Less>{"lt.Tensor", kBinary, kInPlace | kCastingOut},
    Ruled<rules::masked_fill, MaskedFill>{
        "masked_fill.Scalar", "Tensor self, Tensor mask, Scalar value", kInPlace | kOut},
    Plain<Maximum>{"maximum", kBinary, kCastingOut},
    Plain<Minimum>{"minimum", kBinary, kCastingOut}, Plain<Mish>{"mish", kUnary, kInPlace | kOut},
    Plain<Mul>{"mul.Tensor", kBinary, {kInPlace | kCastingOut, "mul_.Tensor", "mul.out"}},
    Ruled<rules::nan_to_num, NanToNum>{
        "nan_to_num", "Tensor self, float? nan=None, float? posinf=None, float? neginf=None",
        kInPlace | kOut},
    Plain<NotEqual>{"ne.Tensor", kBinary, kInPlace | kCastingOut},
    Plain<Neg>{"neg", kUnary, kInPlace | kOut},
    Ruled<rules::pow_by_number, PowByNumber, Square, Cube, Sqrt, Rsqrt, Reciprocal>{
        "pow.Tensor_Scalar",
        "Tensor self, Scalar exponent",
        {kInPlace | kCastingOut, "pow_.Scalar"}},
    Ruled<rules::pow_by_tensor, Pow>{"pow.Tensor_Tensor",
                                     "Tensor self, Tensor exponent",
                                     {kInPlace | kCastingOut, "pow_.Tensor"}},
    Ruled<rules::prelu, Prelu>{"_prelu_kernel", "Tensor self, Tensor weight"},
    Plain<Reciprocal>{"reciprocal", kUnary, kInPlace | kCastingOut},
    Plain<Relu>{"relu", kUnary, kInPlace | kOut},
    Plain<Remainder>{"remainder.Tensor", kBinary, kInPlace | kCastingOut},
    Plain<Round>{"round", kUnary, kInPlace | kOut},
    Ruled<rules::round_to_decimals, Round, RoundToDecimals>{
        "round.decimals", "Tensor self, *, int decimals", kInPlace | kOut},
    Plain<Rsqrt>{"rsqrt", kUnary, kInPlace | kCastingOut},
    Plain<Sigmoid>{"sigmoid", kUnary, kInPlace | kCastingOut},
    Plain<Sign>{"sign", kUnary, kInPlace | kOut}, Plain<SignBit>{"signbit", kUnary, kOut},
    Plain<Silu>{"silu", kUnary, kInPlace | kOut}, Plain<Sin>{"sin", kUnary, kInPlace | kCastingOut},
    Plain<Sinh>{"sinh", kUnary, kInPlace | kCastingOut},
    Plain<Softplus>{"softplus", "Tensor self, Scalar beta=1, Scalar threshold=20", kOut},
    Plain<Sqrt>{"sqrt", kUnary, kInPlace | kCastingOut},
    Ruled<rules::sub, Sub>{"sub.Tensor",
                           "Tensor self, Tensor other, *, Scalar alpha=1",
                           {kInPlace | kCastingOut, "sub_.Tensor", "sub.out"}},
    Plain<Tan>{"tan", kUnary, kInPlace | kCastingOut},
    Plain<Tanh>{"tanh", kUnary, kInPlace | kCastingOut},
    Ruled<rules::threshold, Threshold>{"threshold", "Tensor self, Scalar threshold, Scalar value",
                                       kInPlace | kCastingOut},
    Ruled<rules::threshold_backward, ThresholdBackward>{
        "threshold_backward", "Tensor grad_output, Tensor self, Scalar threshold"},
    Plain<Trunc>{"trunc", kUnary, kInPlace | kOut},
    Ruled<rules::where, Where>{"where.self", "Tensor condition, Tensor self, Tensor other", kOut});

}  // namespace opyard::common::element
