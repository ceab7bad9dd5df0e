// Arithmetic, and what all pointwise operators share: broadcasting, promotion and layouts.
#include <cmath>

#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using testing::ElementsAre;
using Pointwise = Operators;
using PointwiseLoops = Loops;
FOR_EACH_INSTRUCTION_SET(PointwiseLoops);

Values mapped(Values values, double (*function)(double)) {
  for (double& value : values) value = function(value);
  return values;
}

Values zipped(Values a, const Values& b, double (*function)(double, double)) {
  for (size_t i = 0; i < a.size(); ++i) a[i] = function(a[i], b[i]);
  return a;
}

// 2049 multiples of a power of two; those that a dtype cannot hold are cut to ones that it can.
Tensor grid(double step, DType dtype) {
  Values values;
  for (int i = -1024; i <= 1024; ++i) values.push_back(i * step);
  return vector_of(values, dtype);
}

TEST_P(PointwiseLoops, ArithmeticIsRightInEveryDType) {
  for (const DType dtype : std::span(kNamedDTypes).subspan(1)) {
    for (const int64_t count : {0, 1, 15, 16, 67, 300}) {
      const Tensor a = sample({count}, dtype, 1);
      const Tensor b = sample({count}, dtype, 2);
      const auto expect = [&](const Tensor& result, double (*function)(double, double)) {
        EXPECT_TRUE(
            holds(result, zipped(values_of(a), values_of(b), function), epsilon(result.dtype())));
      };
      expect(both("add.Tensor", a, b, 3), [](double x, double y) { return x + 3 * y; });
      expect(both("sub.Tensor", both("add.Scalar", a, 20), b, 2),
             [](double x, double y) { return x + 20 - 2 * y; });
      expect(both("mul.Tensor", a, b), [](double x, double y) { return x * y; });
      expect(both("div.Tensor", a, b), [](double x, double y) { return x / y; });
      expect(both("div.Tensor_mode", a, b, "floor"),
             [](double x, double y) { return std::floor(x / y); });
    }
  }
}

TEST_P(PointwiseLoops, BoolsAddAsOrAndMultiplyAsAnd) {
  const Tensor a = vector_of({0, 0, 1, 255}, Bool);
  const Tensor b = vector_of({0, 2, 0, 1}, Bool);
  EXPECT_TRUE(holds(both("add.Tensor", a, b), {0, 1, 1, 1}));
  EXPECT_TRUE(holds(both("add.Tensor", a, b, false), {0, 0, 1, 1}));
  EXPECT_TRUE(holds(both("mul.Tensor", a, b), {0, 0, 0, 1}));
}

TEST_P(PointwiseLoops, ExpIsAccurateOverItsWholeRange) {
  const auto exp = [](double x) { return std::exp(x); };
  const auto exp_as_float = [](double x) { return double{static_cast<float>(std::exp(x))}; };
  for (const double step : {0x1p-10, 0x1p-3}) {
    const Tensor x = grid(step, Float32);
    EXPECT_TRUE(holds(both("exp", x), mapped(values_of(x), exp_as_float), 0x1p-22, 0x1p-149));
  }
  for (const double step : {0x1p-10, 0.75}) {
    const Tensor x = grid(step, Float64);
    EXPECT_TRUE(holds(both("exp", x), mapped(values_of(x), exp), 0x1p-51, 0x1p-1074));
  }
}

TEST_P(PointwiseLoops, GeluIsAccurate) {
  const auto exact = [](double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; };
  const auto by_tanh = [](double x) {
    return x * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
  };
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = grid(0x1p-6, dtype);
    const double error = epsilon(dtype);
    EXPECT_TRUE(holds(both("gelu", x), mapped(values_of(x), exact), 2 * error, error));
    EXPECT_TRUE(
        holds(both("gelu", x, "tanh"), mapped(values_of(x), by_tanh), 2 * error, 8 * error));
  }
}

TEST_P(PointwiseLoops, SpecialValuesPassThrough) {
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = vector_of({kNan, kInf, -kInf, 0, 4096, -4096}, dtype);
    EXPECT_TRUE(holds(both("exp", x), {kNan, kInf, 0, 1, kInf, 0}));
    EXPECT_TRUE(holds(both("relu", x), {kNan, kInf, 0, 0, 4096, 0}));
    EXPECT_TRUE(holds(both("gelu", x), {kNan, kInf, kNan, 0, 4096, 0}));
    EXPECT_TRUE(holds(both("gelu", x, "tanh"), {kNan, kInf, kNan, 0, 4096, 0}));
    EXPECT_TRUE(holds(both("div.Scalar", x, 0), {kNan, kInf, -kInf, kNan, kInf, -kInf}));
  }
}

TEST_P(PointwiseLoops, IntegersWrap) {
  const Tensor ends = int64s_of({INT64_MAX, INT64_MIN});
  const auto expect = [](const Tensor& result, int64_t first, int64_t second) {
    EXPECT_EQ(result.values<int64_t>()[0], first);
    EXPECT_EQ(result.values<int64_t>()[1], second);
  };
  expect(both("add.Scalar", ends, 1), INT64_MIN, INT64_MIN + 1);
  expect(both("sub.Scalar", ends, 1), INT64_MAX - 1, INT64_MAX);
  expect(both("mul.Scalar", ends, 2), -2, 0);
  expect(both("div.Scalar_mode", ends, -1, "trunc"), -INT64_MAX, INT64_MIN);
  expect(both("div.Scalar_mode", ends, -1, "floor"), -INT64_MAX, INT64_MIN);
  EXPECT_TRUE(holds(both("mul.Scalar", vector_of({-32768, 32767}, Int16), -1), {-32768, -32767}));
  EXPECT_TRUE(holds(both("add.Scalar", vector_of({200}, UInt8), 1000), {176}));
}

TEST_F(Pointwise, BroadcastsInEveryLayout) {
  const std::vector<std::array<Ints, 3>> shapes = {{{{}, {}, {}}},
                                                   {{{2, 0, 3}, {3}, {2, 0, 3}}},
                                                   {{{4, 1}, {3, 1, 5}, {3, 4, 5}}},
                                                   {{{1500, 3}, {3}, {1500, 3}}},
                                                   {{{3, 2100}, {3, 1}, {3, 2100}}},
                                                   {{{70, 131}, {70, 131}, {70, 131}}},
                                                   {{{5000}, {}, {5000}}}};
  for (const auto& [left, right, sizes] : shapes) {
    for (const Tensor& a : layouts_of(left)) {
      for (const Tensor& b : layouts_of(right, sizes.size() == 2 ? Float32 : Int16, 2)) {
        const Tensor result = both("sub.Tensor", a, b);
        EXPECT_EQ(sizes_of(result), sizes);
        EXPECT_TRUE(holds(result, zipped(broadcast_values(a, sizes), broadcast_values(b, sizes),
                                         [](double x, double y) { return x - y; })));
      }
    }
  }
}

TEST_F(Pointwise, SharesLargeTensorsBetweenThreads) {
  const Tensor b = sample({301, 299}, Float32, 2);
  for (const Tensor& a : layouts_of({301, 299})) {
    EXPECT_TRUE(holds(aten("mul.Tensor", a, b), zipped(values_of(a), values_of(b),
                                                       [](double x, double y) { return x * y; })));
  }
}

TEST_F(Pointwise, KeepsTheLayoutOfItsFirstDecidedInput) {
  const Tensor rows = sample({3, 5});
  const Tensor columns = layouts_of({3, 5})[2];
  EXPECT_THAT(strides_of(both("relu", columns)), ElementsAre(1, 3));
  EXPECT_THAT(strides_of(both("add.Tensor", columns, rows)), ElementsAre(1, 3));
  EXPECT_THAT(strides_of(both("add.Tensor", rows, columns)), ElementsAre(5, 1));
  EXPECT_THAT(strides_of(both("add.Tensor", sample({5}), columns)), ElementsAre(1, 3));
  EXPECT_THAT(strides_of(both("relu", layouts_of({3, 5})[1])), ElementsAre(5, 1));
  const Tensor image = aten("clone", sample({2, 3, 4, 5}), MemoryFormat::ChannelsLast);
  EXPECT_THAT(strides_of(both("add.Tensor", image, sample({3, 1, 1}))), ElementsAre(60, 1, 15, 3));
}

TEST_F(Pointwise, PromotesByKindAndThenByRank) {
  const auto product = [&](const Tensor& a, const Tensor& b) {
    EXPECT_EQ(both("mul.Tensor", a, b).dtype(), both("mul.Tensor", b, a).dtype());
    return both("mul.Tensor", a, b).dtype();
  };
  EXPECT_EQ(product(sample({2}, UInt8), sample({2}, Int8)), Int16);
  EXPECT_EQ(product(sample({2}, Float16), sample({2}, BFloat16)), Float32);
  EXPECT_EQ(product(sample({2}, Int64), sample({2}, Float16)), Float16);
  EXPECT_EQ(product(sample({2}, Bool), sample({2}, Int8)), Int8);
  EXPECT_EQ(product(sample({2}, Float16), sample({}, Float64)), Float16);
  EXPECT_EQ(product(sample({2}, Int32), sample({}, Float64)), Float64);
  EXPECT_EQ(product(sample({}, Int8), number(5)), Int8);
  EXPECT_EQ(product(sample({2}, Int64), number(0.5)), Float32);
  EXPECT_EQ(product(sample({2}, Bool), number(5)), Int64);
  EXPECT_EQ(both("div.Scalar", sample({2}, Int64), 2).dtype(), Float32);
  EXPECT_EQ(both("exp", sample({2}, Bool)).dtype(), Float32);
}

TEST_F(Pointwise, RoundsPromotedTensorsButNotNumbers) {
  EXPECT_TRUE(holds(both("sub.Tensor", vector_of({2049}, Int32), vector_of({2048}, Float16)), {0}));
  EXPECT_TRUE(holds(both("mul.Scalar", vector_of({0x1p-10}, Float16), 0x1p20), {1024}));
}

TEST_F(Pointwise, RoundsQuotientsByMode) {
  for (const DType dtype : {Int8, Int64, Float32}) {
    const Tensor a = vector_of({7, -7, 7, -7, -6, 0}, dtype);
    const Tensor b = vector_of({2, 2, -2, -2, 3, -5}, dtype);
    EXPECT_TRUE(holds(both("div.Tensor_mode", a, b, "trunc"), {3, -3, -3, 3, -2, 0}));
    EXPECT_TRUE(holds(both("div.Tensor_mode", a, b, "floor"), {3, -4, -4, 3, -2, 0}));
    EXPECT_TRUE(holds(both("div.Tensor_mode", a, b, None), {3.5, -3.5, -3.5, 3.5, -2, 0}));
  }
  EXPECT_TRUE(holds(both("div.Scalar_mode", vector_of({1}, Float64), 0.1, "floor"), {9}));
}

TEST_F(Pointwise, RefusesIntegerDivisionByZeroOnAnyThread) {
  for (const int64_t count : {1, 100'000}) {
    const Tensor divisors = int64s_of(Ints(count, 1));
    divisors.mutable_values<int64_t>().back() = 0;
    EXPECT_THAT([&] { aten("div.Tensor_mode", divisors, divisors, "trunc"); },
                Fails(OY_INVALID_ARGUMENT, "integer division by zero"));
  }
}

TEST_F(Pointwise, SaysWhatIsWrongWithItsArguments) {
  const Tensor ints = sample({2}, Int8);
  const Tensor bools = sample({2}, Bool);
  EXPECT_THAT(calling("add.Tensor", sample({2, 3}), sample({4})),
              Fails(OY_INVALID_ARGUMENT, "[2, 3] and [4] do not broadcast", "sizes 3 and 4"));
  EXPECT_THAT(calling("add.Tensor", ints, ints, 1.0),
              Fails(OY_TYPE_MISMATCH, "'alpha' is 1.0", "int8"));
  EXPECT_THAT(calling("add.Tensor", ints, ints, true), Fails(OY_TYPE_MISMATCH, "'alpha' is True"));
  EXPECT_THAT(calling("add.Tensor", ints, ints, 300),
              Fails(OY_INVALID_ARGUMENT, "not fit in int8"));
  EXPECT_THAT(calling("sub.Tensor", ints, bools), Fails(OY_TYPE_MISMATCH, "int8 and bool"));
  EXPECT_THAT(calling("relu", bools), Fails(OY_TYPE_MISMATCH, "dtype is bool"));
  EXPECT_THAT(calling("gelu", ints), Fails(OY_TYPE_MISMATCH, "int8", "floating-point"));
  EXPECT_THAT(calling("gelu", sample({2}), "erf"), Fails(OY_INVALID_ARGUMENT, "erf", "\"tanh\""));
  EXPECT_THAT(calling("div.Tensor_mode", ints, ints, "up"),
              Fails(OY_INVALID_ARGUMENT, "\"floor\""));
}

TEST_P(PointwiseLoops, NegWrapsAndFlipsTheSignOfZero) {
  EXPECT_TRUE(holds(both("neg", vector_of({-128, 0, 5}, Int8)), {-128, 0, -5}));
  EXPECT_TRUE(std::signbit(values_of(both("neg", vector_of({0})))[0]));
  EXPECT_THAT(calling("neg", sample({2}, Bool)), Fails(OY_TYPE_MISMATCH, "bool"));
}

TEST_P(PointwiseLoops, ThresholdBackwardPassesWhatIsNotAtOrBelowTheThreshold) {
  const Tensor grad = vector_of({kNan, 2, 3, 4});
  EXPECT_TRUE(holds(both("threshold_backward", grad, vector_of({0, 1, 2, kNan}), 1), {0, 0, 3, 4}));
  EXPECT_THAT(calling("threshold_backward", sample({2}, Int8), sample({2}, Int8), 1000),
              Fails(OY_INVALID_ARGUMENT, "'threshold'"));
}

TEST_P(PointwiseLoops, GeluBackwardIsTheSlopeOfGelu) {
  constexpr double kStep = 1e-5;
  const Tensor x = aten("arange.start_step", -9, 9, 0.125, Float64);
  for (const char* approximate : {"none", "tanh"}) {
    const auto gelu_at = [&](double shift) {
      return aten("gelu", aten("add.Scalar", x, shift), approximate);
    };
    const Tensor rise = aten("sub.Tensor", gelu_at(kStep), gelu_at(-kStep));
    const Values twice_the_slope = values_of(aten("div.Scalar", rise, kStep));
    for (const DType dtype : kFloatDTypes) {
      const Tensor grad = aten("full", sizes_of(x), 2, dtype);
      EXPECT_TRUE(holds(both("gelu_backward", grad, aten("to.dtype", x, dtype), approximate),
                        twice_the_slope, epsilon(dtype), dtype == Float64 ? 1e-9 : 1e-6));
    }
  }
}

}  // namespace
}  // namespace opyard::test
