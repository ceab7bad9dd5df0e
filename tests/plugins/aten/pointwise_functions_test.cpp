// The pointwise operators beyond plain arithmetic.
#include <cmath>
#include <map>
#include <numbers>
#include <opyard/autograd.hpp>

#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Functions = Operators;
using FunctionLoops = Loops;
FOR_EACH_INSTRUCTION_SET(FunctionLoops);

struct Reference {
  const char* name;
  double (*function)(double);
};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double softplus(double x) { return x > 20 ? x : std::log1p(std::exp(x)); }

double clamped(double x, double low, double high) { return x < low ? low : x > high ? high : x; }

// Exact in every floating-point dtype, and more than fill the widest loop.
Tensor spread(DType dtype) {
  Values values = {kNan, kInf, -kInf, -0.0, 0x1p-12, -0x1p-12, 64, -64, 49152, -49152};
  for (int i = -100; i <= 100; ++i) values.push_back(i / 16.0);
  return vector_of(values, dtype);
}

TEST_P(FunctionLoops, MatchTheMathsLibrary) {
  const std::vector<Reference> references = {
      {"abs", std::fabs},
      {"acos", std::acos},
      {"acosh", std::acosh},
      {"asin", std::asin},
      {"asinh", std::asinh},
      {"atan", std::atan},
      {"atanh", std::atanh},
      {"ceil", std::ceil},
      {"cos", std::cos},
      {"erf", std::erf},
      {"erfc", std::erfc},
      {"floor", std::floor},
      {"log", std::log},
      {"log10", std::log10},
      {"log1p", std::log1p},
      {"log2", std::log2},
      {"round", std::nearbyint},
      {"sin", std::sin},
      {"sqrt", std::sqrt},
      {"tan", std::tan},
      {"tanh", std::tanh},
      {"trunc", std::trunc},
      {"sigmoid", sigmoid},
      {"softplus", softplus},
      {"frac", [](double x) { return x - std::trunc(x); }},
      {"reciprocal", [](double x) { return 1 / x; }},
      {"rsqrt", [](double x) { return 1 / std::sqrt(x); }},
      {"sign", [](double x) { return x > 0   ? 1.0
                                     : x < 0 ? -1.0
                                             : 0.0; }},
      {"silu", [](double x) { return x * sigmoid(x); }},
      {"mish", [](double x) { return x * std::tanh(softplus(x)); }},
      {"log_sigmoid", [](double x) { return -softplus(-x); }},
      {"elu", [](double x) { return x > 0 ? x : std::expm1(x); }},
      {"celu", [](double x) { return x > 0 ? x : std::expm1(x); }},
      {"leaky_relu", [](double x) { return x > 0 ? x : x / 100; }},
      {"hardtanh", [](double x) { return clamped(x, -1, 1); }},
      {"relu6", [](double x) { return clamped(x, 0, 6); }},
      {"hardsigmoid", [](double x) { return clamped(x + 3, 0, 6) / 6; }},
      {"hardswish", [](double x) { return x * clamped(x + 3, 0, 6) / 6; }}};
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = spread(dtype);
    for (const auto& [name, function] : references) {
      Values expected = values_of(x);
      for (double& value : expected) value = function(value);
      const double floor = dtype == Float16 ? 1e-7 : 1e-15;
      EXPECT_TRUE(holds(both(name, x), expected, 4 * epsilon(dtype), floor))
          << name << ' ' << to_string(dtype);
    }
  }
}

TEST_F(Functions, ThoseThatGrowQuicklyAreRight) {
  const Tensor x = vector_of({-1, 3}, Int32);
  EXPECT_TRUE(holds(both("exp2", x), {0.5, 8}));
  EXPECT_TRUE(holds(both("expm1", x), {-0.63212056, 19.0855369}, 1e-6));
  EXPECT_TRUE(holds(both("sinh", x), {-1.17520119, 10.0178749}, 1e-6));
  EXPECT_TRUE(holds(both("cosh", x), {1.54308063, 10.0676620}, 1e-6));
  EXPECT_TRUE(holds(both("atan2", x, vector_of({-1, 0})), {-0.75 * M_PI, M_PI / 2}, 1e-6));
  EXPECT_TRUE(holds(both("selu", vector_of({-1, 3})), {-1.11133074, 3.15210296}, 1e-6));
}

TEST_F(Functions, LgammaMatchesTheMathsLibrary) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = spread(dtype);
    Values expected = values_of(x);
    for (double& value : expected) {
      value = std::lgamma(value);
      if (dtype == Float16 && value > 65504) value = kInf;
    }
    EXPECT_TRUE(holds(both("lgamma", x), expected, 4 * epsilon(dtype))) << to_string(dtype);
  }
}

TEST_F(Functions, LgammaHasVariantsAndLeavesTheGlobalSignAlone) {
  signgam = 0;  // C's lgamma() sets it to 1 or -1
  const Tensor out = vector_of({0, 0, 0}, Float64);
  aten("lgamma.out", vector_of({0, 1, 5}, Int32), out);
  EXPECT_TRUE(holds(out, {kInf, 0, std::log(24)}, 1e-6));
  const Tensor x = vector_of({0.5, -0.5}, Float64);
  aten("lgamma_", x);
  EXPECT_TRUE(holds(x, {std::log(M_PI) / 2, std::log(4 * M_PI) / 2}, 1e-14));
  EXPECT_EQ(signgam, 0);
}

TEST_P(FunctionLoops, ComparisonsGiveBoolsInEveryLayout) {
  for (const DType dtype : kNamedDTypes) {
    const Tensor b = sample({150}, dtype, 2);
    const Values right = broadcast_values(b, {3, 150});
    for (const Tensor& a : layouts_of({3, 150}, dtype)) {
      const auto expect = [&](const char* name, auto test) {
        Values expected = values_of(a);
        for (size_t i = 0; i < right.size(); ++i) expected[i] = test(expected[i], right[i]);
        const Tensor result = both(name, a, b);
        EXPECT_EQ(result.dtype(), Bool);
        EXPECT_TRUE(holds(result, expected)) << name << ' ' << layout_of(a);
      };
      expect("eq.Tensor", std::equal_to());
      expect("ne.Tensor", std::not_equal_to());
      expect("lt.Tensor", std::less());
      expect("le.Tensor", std::less_equal());
      expect("gt.Tensor", std::greater());
      expect("ge.Tensor", std::greater_equal());
    }
  }
}

TEST_F(Functions, NumbersAreRoundedToTheTensorsDtypeToBeCompared) {
  EXPECT_TRUE(holds(both("eq.Scalar", vector_of({0.0999755859375, 1}, Float16), 0.1), {1, 0}));
  EXPECT_TRUE(holds(both("eq.Scalar", vector_of({200, 1}, UInt8), 456), {1, 0}));
  EXPECT_TRUE(holds(both("gt.Scalar", vector_of({1, 2}, Int8), 1.5), {0, 1}));
  EXPECT_TRUE(
      holds(both("gt.Scalar", int64s_of({INT64_MAX, INT64_MAX - 1}), INT64_MAX - 1), {1, 0}));
}

TEST_F(Functions, TestsAndLogic) {
  const Tensor x = vector_of({kNan, -kInf, -0.0, 0.5});
  const Tensor y = vector_of({0, 1, 0, 1}, Int8);
  EXPECT_TRUE(holds(both("isnan", x), {1, 0, 0, 0}));
  EXPECT_TRUE(holds(both("isinf", x), {0, 1, 0, 0}));
  EXPECT_TRUE(holds(both("isfinite", x), {0, 0, 1, 1}));
  EXPECT_TRUE(holds(both("isfinite", y), {1, 1, 1, 1}));
  EXPECT_TRUE(holds(both("signbit", vector_of({-0.0, 0, -2})), {1, 0, 1}));
  EXPECT_TRUE(holds(both("logical_not", x), {0, 0, 1, 0}));
  EXPECT_TRUE(holds(both("logical_and", x, y), {0, 1, 0, 1}));
  EXPECT_TRUE(holds(both("logical_or", x, y), {1, 1, 0, 1}));
  EXPECT_TRUE(holds(both("logical_xor", x, y), {1, 0, 0, 0}));
}

TEST_F(Functions, BitsKeepTheirWidth) {
  const Tensor x = vector_of({-128, -3, 5, 127}, Int8);
  const Tensor truths = vector_of({1, 0}, Bool);
  EXPECT_TRUE(holds(both("bitwise_not", x), {127, 2, -6, -128}));
  EXPECT_TRUE(holds(both("bitwise_not", truths), {0, 1}));
  EXPECT_TRUE(holds(both("__and__.Scalar", x, 6), {0, 4, 4, 6}));
  EXPECT_TRUE(holds(both("__or__.Scalar", x, 6), {-122, -1, 7, 127}));
  EXPECT_TRUE(holds(both("__xor__.Scalar", truths, true), {0, 1}));
  const Tensor counts = vector_of({1, 8, 5, -1}, Int8);
  EXPECT_TRUE(holds(both("__lshift__.Tensor", x, counts), {0, 0, -96, 0}));
  EXPECT_TRUE(holds(both("__rshift__.Tensor", x, counts), {-64, -1, 0, 0}));
  EXPECT_THAT(calling("bitwise_and.Scalar", sample({2}), 1),
              Fails(OY_TYPE_MISMATCH, "float32", "a bool or integer"));
}

TEST_F(Functions, RemaindersTakeEitherSign) {
  for (const DType dtype : {Int16, Int64, Float32, Float64}) {
    const Tensor a = vector_of({7, -7, 7, -7, 6}, dtype);
    const Tensor b = vector_of({3, 3, -3, -3, -3}, dtype);
    EXPECT_TRUE(holds(both("fmod.Tensor", a, b), {1, -1, 1, -1, 0}));
    EXPECT_TRUE(holds(both("remainder.Tensor", a, b), {1, 2, -2, -1, 0}));
    EXPECT_TRUE(holds(both("floor_divide", a, b), {2, -3, -3, 2, -2}));
  }
  EXPECT_TRUE(holds(both("remainder.Scalar", int64s_of({INT64_MIN}), -1), {0}));
  EXPECT_THAT([&] { aten("fmod.Scalar", sample({2}, UInt8), 256); },
              Fails(OY_INVALID_ARGUMENT, "division by zero"));
}

TEST_P(FunctionLoops, PowersAreRightOnEveryPath) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = sample({70}, dtype);
    for (const double exponent : {0.0, 1.0, 2.0, 3.0, 0.5, -0.5, -1.0, -2.0, 1.25}) {
      Values expected = values_of(x);
      for (double& value : expected) value = std::pow(value, exponent);
      EXPECT_TRUE(holds(both("pow.Tensor_Scalar", x, exponent), expected, 2 * epsilon(dtype)));
    }
  }
  const Tensor bases = vector_of({-1, -1, 2, 3, 0}, Int8);
  EXPECT_TRUE(holds(both("pow.Tensor_Tensor", bases, vector_of({-3, -2, -1, 5, 0}, Int8)),
                    {-1, 1, 0, -13, 1}));
  EXPECT_TRUE(holds(both("pow.Scalar", 2.0, bases), {0.5, 0.5, 4, 8, 1}));
  EXPECT_TRUE(holds(both("square", bases), {1, 1, 4, 9, 0}));
  EXPECT_THAT(calling("pow.Tensor_Scalar", bases, -1),
              Fails(OY_INVALID_ARGUMENT, "negative power"));
}

TEST_P(FunctionLoops, WhereAndMaskedFillChooseExactly) {
  const Tensor mask = tensor_of({2, 1}, {1, 0}, Bool);
  for (const DType dtype : kNamedDTypes) {
    const Tensor x = vector_of({1, 0}, dtype);
    EXPECT_TRUE(holds(both("where.self", mask, x, vector_of({0, 1}, dtype)), {1, 0, 0, 1}));
    EXPECT_TRUE(holds(both("masked_fill.Scalar", x, mask, 1), {1, 1, 1, 0}));
    EXPECT_TRUE(holds(both("masked_fill.Tensor", x, mask, tensor_of({}, {0})), {0, 0, 1, 0}));
  }
  EXPECT_EQ(layout_of(both("where.Scalar", mask, 1, 2.5)), "float32 [2, 1] [1, 1]");
  EXPECT_EQ(both("where.ScalarOther", mask, int64s_of({INT64_MAX}), 0).values<int64_t>()[0],
            INT64_MAX);
  const auto places = aten<std::vector<Tensor>>("where", tensor_of({2, 2}, {0, 1, 1, 0}));
  ASSERT_EQ(places.size(), 2);
  EXPECT_TRUE(holds(places[1], {1, 0}));

  const Tensor x = sample({2}, Float16);
  EXPECT_THAT(calling("where.self", x, x, x), Fails(OY_TYPE_MISMATCH, "'condition' is float16"));
  EXPECT_THAT(calling("where.ScalarOther", mask, sample({2}, UInt8), 300),
              Fails(OY_INVALID_ARGUMENT, "'other' is 300"));
  EXPECT_THAT(calling("masked_fill.Scalar", x, x, 0), Fails(OY_TYPE_MISMATCH, "'mask'"));
  EXPECT_THAT(calling("masked_fill.Scalar", x, mask, -1e9), Fails(OY_INVALID_ARGUMENT, "not fit"));
  EXPECT_THAT(calling("masked_fill.Tensor", x, mask, x), Fails(OY_INVALID_ARGUMENT, "0-dim"));
}

TEST_P(FunctionLoops, LimitsKeepNan) {
  const Tensor x = vector_of({kNan, -2, 0.5, 4});
  const Tensor y = vector_of({0, kNan, 1, 1});
  EXPECT_TRUE(holds(both("maximum", x, y), {kNan, kNan, 1, 4}));
  EXPECT_TRUE(holds(both("min.other", x, y), {kNan, kNan, 0.5, 1}));
  EXPECT_TRUE(holds(both("clamp", x, 0, 1), {kNan, 0, 0.5, 1}));
  EXPECT_TRUE(holds(both("clamp", x, 3, 1), {kNan, 1, 1, 1}));
  EXPECT_TRUE(holds(both("clamp_min", x, kNan), {kNan, kNan, kNan, kNan}));
  EXPECT_TRUE(holds(both("clamp.Tensor", x, y, vector_of({2})), {kNan, kNan, 1, 2}));
  EXPECT_TRUE(holds(both("threshold", x, 0.5, 9), {kNan, 9, 9, 4}));
  EXPECT_TRUE(holds(both("nan_to_num", vector_of({kNan, kInf, -kInf}, Float16), 1.0, None, -2.0),
                    {1, 65504, -2}));
  const Tensor whole = vector_of({-100, 100}, Int8);
  EXPECT_TRUE(holds(both("clamp_max", whole, 7), {-100, 7}));
  EXPECT_TRUE(holds(both("clamp_min", whole, 0.5), {0.5, 100}));
  EXPECT_TRUE(holds(both("hardtanh", whole, -1.5, 1.5), {-1, 1}));
  EXPECT_THAT(calling("clamp", x), Fails(OY_INVALID_ARGUMENT, "both None"));
  EXPECT_THAT(calling("clamp_max", whole, 300), Fails(OY_INVALID_ARGUMENT, "'max' is 300"));
}

TEST_F(Functions, ThoseOfSeveralOperands) {
  const Tensor a = vector_of({1, -2});
  const Tensor b = vector_of({4, 8});
  EXPECT_TRUE(holds(both("rsub.Scalar", a, 10, 2), {8, 14}));
  EXPECT_TRUE(holds(both("addcmul", a, a, b, 2), {9, -34}));
  EXPECT_TRUE(holds(both("addcdiv", a, a, b, 2), {1.5, -2.5}));
  EXPECT_TRUE(holds(both("lerp.Tensor", a, b, vector_of({0.25, 1})), {1.75, 8}));
  EXPECT_TRUE(holds(both("lerp.Scalar", a, b, 0.5), {2.5, 3}));
  EXPECT_TRUE(holds(both("round.decimals", vector_of({25, 36}), -1), {20, 40}));
  EXPECT_TRUE(holds(both("glu", vector_of({3, 5, 0, kInf})), {1.5, 5}));
  EXPECT_TRUE(holds(both("prelu", tensor_of({1, 2, 2}, {-1, 1, -1, 1}), b), {-4, 1, -8, 1}));
  EXPECT_THAT(calling("prelu", sample({2, 3}), b), Fails(OY_INVALID_ARGUMENT, "3 channels"));
  EXPECT_THAT(calling("glu", sample({3})), Fails(OY_INVALID_ARGUMENT, "even"));
  EXPECT_THAT(calling("lerp.Scalar", a, sample({2}, Float64), 1), Fails(OY_TYPE_MISMATCH, "'end'"));
}

TEST_F(Functions, GradientsMatchFiniteDifferences) {
  using Function = std::function<Tensor(const Tensor&)>;
  const Tensor mask = tensor_of({2, 3}, {1, 0, 1, 1, 0, 0}, Bool);
  std::map<std::string, Function> functions = {
      {"pow", [&](const Tensor& x) { return aten("pow.Tensor_Scalar", x, -3); }},
      {"pow 0", [&](const Tensor& x) { return aten("pow.Tensor_Scalar", x, 0); }},
      {"masked_fill", [&](const Tensor& x) { return aten("masked_fill.Scalar", x, mask, 7); }},
      {"where", [&](const Tensor& x) { return aten("where.self", mask, x, aten("square", x)); }}};
  for (const char* name :
       {"abs", "cos", "leaky_relu", "reciprocal", "sigmoid", "silu", "sin", "tanh"}) {
    functions[name] = [this, name](const Tensor& x) { return aten(name, x); };
  }
  for (const char* name : {"log", "rsqrt", "sqrt"}) {
    functions[name] = [this, name](const Tensor& x) { return aten(name, aten("abs", x)); };
  }
  const Values point = {-1.5, 0.25, 2};
  for (const auto& [name, function] : functions) {
    const auto loss = [&, &function = function](const Tensor& x) {
      return aten("sum", aten("mul.Scalar", function(x), 3));
    };
    Values slopes;
    for (size_t i = 0; i < point.size(); ++i) {
      const auto moved_by = [&](double step) {
        Values moved = point;
        moved[i] += step;
        return values_of(loss(vector_of(moved, Float64)))[0];
      };
      slopes.push_back((moved_by(0x1p-20) - moved_by(-0x1p-20)) * 0x1p19);
    }
    const Tensor x = require_grad(vector_of(point, Float64));
    backward(loss(x));
    EXPECT_TRUE(holds(grad_of(x), slopes, 1e-6, 1e-6)) << name;
  }
}

TEST_F(Functions, FunctionsAreRightWhereTheirFormulasAreNot) {
  EXPECT_TRUE(holds(both("sinc", vector_of({0, 0.5})), {1, 2 / std::numbers::pi}, kClose));
  EXPECT_TRUE(holds(both("xlogy.Tensor", vector_of({0, 0, 2}), vector_of({0, kNan, 2})),
                    {0, kNan, std::log(4)}, kClose));
  EXPECT_TRUE(holds(both("logaddexp", vector_of({-kInf, 1000}), vector_of({-kInf, 1000})),
                    {-kInf, 1000 + std::numbers::ln2}, kClose));
  EXPECT_TRUE(holds(both("copysign.Scalar", int64s_of({2, -3}), -0.0), {-2, -3}));
  EXPECT_TRUE(holds(both("softshrink", vector_of({-2, 0.25, kNan})), {-1.5, 0, kNan}));
  EXPECT_TRUE(
      holds(both("isclose", vector_of({kInf, 1, 1}), vector_of({kInf, kInf, 1})), {1, 0, 1}));
}

TEST_F(Functions, LargeOperandsDoNotOverflow) {
  EXPECT_TRUE(
      holds(both("ldexp.Tensor", vector_of({0, 0x1p-100}), int64s_of({999, 200})), {0, 0x1p100}));
  EXPECT_TRUE(holds(both("hypot", vector_of({3e30, 0}), vector_of({4e30, 0})), {5e30, 0}, kClose));
  EXPECT_TRUE(
      holds(both("logcumsumexp", vector_of({-500, 500, 500}), 0), {-500, 500, 500 + kLn2}, kClose));
}

}  // namespace
}  // namespace opyard::test
