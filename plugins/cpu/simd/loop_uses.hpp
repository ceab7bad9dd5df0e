// Which loops each operator may run, so that a selected build can leave out the rest.
#pragma once

#include <array>
#include <string_view>

#include "common/elements.hpp"
#include "common/reducers.hpp"
#include "cpu/kept.hpp"

namespace opyard::cpu::loop_uses {

using namespace common::element;

struct Use {
  std::string_view op;
  std::array<bool, Functions::kSize> functions{};  // by their place
};

template <class... Used>
constexpr Use use(std::string_view op) {
  Use use{op};
  ((use.functions[kPlaceOf<Used>] = true), ...);
  return use;
}

// It follows common/rules/pointwise_operators.cpp.
inline constexpr std::array kPointwise = {
    use<Prelu>("_prelu_kernel"),
    use<Abs>("abs"),
    use<Acos>("acos"),
    use<Acosh>("acosh"),
    use<Add>("add.Tensor"),
    use<AddQuotient>("addcdiv"),
    use<AddProduct>("addcmul"),
    use<Asin>("asin"),
    use<Asinh>("asinh"),
    use<Atan>("atan"),
    use<Atan2>("atan2"),
    use<Atanh>("atanh"),
    use<BitwiseAnd>("bitwise_and.Tensor"),
    use<ShiftLeft>("bitwise_left_shift.Tensor"),
    use<BitwiseNot, LogicalNot>("bitwise_not"),
    use<BitwiseOr>("bitwise_or.Tensor"),
    use<ShiftRight>("bitwise_right_shift.Tensor"),
    use<BitwiseXor>("bitwise_xor.Tensor"),
    use<Ceil>("ceil"),
    use<ClampToNumbers>("clamp"),
    use<Clamp, Maximum, Minimum>("clamp.Tensor"),
    use<ClampToNumbers>("clamp_max"),
    use<ClampToNumbers>("clamp_min"),
    use<Cos>("cos"),
    use<Cosh>("cosh"),
    use<Div>("div.Tensor"),
    use<Div, DivFloor, DivTrunc>("div.Tensor_mode"),
    use<Elu>("elu"),
    use<Equal>("eq.Tensor"),
    use<Erf>("erf"),
    use<Erfc>("erfc"),
    use<Exp>("exp"),
    use<Exp2>("exp2"),
    use<Expm1>("expm1"),
    use<Floor>("floor"),
    use<DivFloor>("floor_divide"),
    use<Fmod>("fmod.Tensor"),
    use<Frac>("frac"),
    use<GreaterOrEqual>("ge.Tensor"),
    use<Gelu, GeluTanh>("gelu"),
    use<GeluBackward, GeluTanhBackward>("gelu_backward"),
    use<Greater>("gt.Tensor"),
    use<HardSigmoid>("hardsigmoid"),
    use<HardSwish>("hardswish"),
    use<ClampToNumbers>("hardtanh"),
    use<IsInf>("isinf"),
    use<IsNan>("isnan"),
    use<LessOrEqual>("le.Tensor"),
    use<LeakyRelu>("leaky_relu"),
    use<LerpByNumber>("lerp.Scalar"),
    use<Lerp>("lerp.Tensor"),
    use<Log>("log"),
    use<Log10>("log10"),
    use<Log1p>("log1p"),
    use<Log2>("log2"),
    use<LogicalAnd>("logical_and"),
    use<LogicalNot>("logical_not"),
    use<LogicalOr>("logical_or"),
    use<LogicalXor>("logical_xor"),
    use<Less>("lt.Tensor"),
    use<MaskedFill>("masked_fill.Scalar"),
    use<Maximum>("maximum"),
    use<Minimum>("minimum"),
    use<Mish>("mish"),
    use<Mul>("mul.Tensor"),
    use<NanToNum>("nan_to_num"),
    use<NotEqual>("ne.Tensor"),
    use<Neg>("neg"),
    use<PowByNumber, Square, Cube, Sqrt, Rsqrt, Reciprocal>("pow.Tensor_Scalar"),
    use<Pow>("pow.Tensor_Tensor"),
    use<Reciprocal>("reciprocal"),
    use<Relu>("relu"),
    use<Remainder>("remainder.Tensor"),
    use<Round>("round"),
    use<Round, RoundToDecimals>("round.decimals"),
    use<Rsqrt>("rsqrt"),
    use<Sigmoid>("sigmoid"),
    use<Sign>("sign"),
    use<SignBit>("signbit"),
    use<Silu>("silu"),
    use<Sin>("sin"),
    use<Sinh>("sinh"),
    use<Softplus>("softplus"),
    use<Sqrt>("sqrt"),
    use<Sub>("sub.Tensor"),
    use<Tan>("tan"),
    use<Tanh>("tanh"),
    use<Threshold>("threshold"),
    use<ThresholdBackward>("threshold_backward"),
    use<Trunc>("trunc"),
    use<Where>("where.self"),
};

template <class Function>
constexpr bool kKeepsFunction =
    !kIsSelected || std::ranges::any_of(kPointwise, [](const Use& each) {
      return each.functions[kPlaceOf<Function>] && keeps(each.op);
    });

// A reducer that is not named here is always kept.
template <class Reducer>
constexpr bool kKeepsReducer =
    std::is_same_v<Reducer, Sum>        ? keeps_any({"sum.dim_IntList", "mean.dim", "any.dims"})
    : std::is_same_v<Reducer, Product>  ? keeps_any({"prod", "prod.dim_int", "all.dims"})
    : std::is_same_v<Reducer, Largest>  ? keeps("amax")
    : std::is_same_v<Reducer, Smallest> ? keeps("amin")
                                        : true;

}  // namespace opyard::cpu::loop_uses
