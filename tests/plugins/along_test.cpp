// Reductions other than sum, sorts, normalisation, attention and einsum.
#include <cmath>
#include <opyard/abstract.hpp>
#include <opyard/autograd.hpp>

#include "tests/plugins/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Pair = std::tuple<Tensor, Tensor>;
using Triple = std::tuple<Tensor, Tensor, Tensor>;
using Along = Operators;
using AlongLoops = Loops;
FOR_EACH_INSTRUCTION_SET(AlongLoops);

constexpr double kSumError = 1e-5;
constexpr const char* kAttention = "scaled_dot_product_attention";

Tensor two_by_three(DType dtype = Float32) { return tensor_of({2, 3}, {3, 1, 3, 2, 7, 0}, dtype); }

TEST_P(AlongLoops, ReducersAreRightInEveryDType) {
  for (const DType dtype : std::span(kNamedDTypes).subspan(1)) {
    const Tensor x = two_by_three(dtype);
    EXPECT_TRUE(holds(both("amax", x, Ints{1}), {3, 7}));
    EXPECT_TRUE(holds(both("amin", x, Ints{0}), {2, 1, 0}));
    EXPECT_TRUE(holds(both("max", x), {7}));
    EXPECT_TRUE(holds(both("prod.dim_int", x, 0), {6, 7, 0}));
    EXPECT_TRUE(holds(both("prod", vector_of({2, 3, 4}, dtype)), {24}));
    EXPECT_TRUE(holds(both("all.dim", x, 1), {1, 0}));
    EXPECT_EQ(both("any", x).dtype(), dtype == UInt8 ? UInt8 : Bool);
    EXPECT_TRUE(holds(both("mean.dim", x, Ints{0}, false, Float16), {2.5, 4, 1.5}));
    EXPECT_TRUE(holds(both("cumsum", x, 1), {3, 4, 7, 2, 9, 9}));
    EXPECT_TRUE(holds(both("cumprod", x, 0), {3, 1, 3, 6, 7, 0}));
    EXPECT_TRUE(holds(both("argmax", x, 1), {0, 1}));
    EXPECT_TRUE(holds(both("argmin", x), {5}));
  }
}

TEST_P(AlongLoops, ExtremesKeepNanWhereverItIs) {
  for (const size_t at : {0, 17, 40, 98}) {
    Values values(99, -3);
    values[at] = kNan;
    const Tensor x = vector_of(values);
    EXPECT_TRUE(holds(aten("max", x), {kNan}));
    EXPECT_TRUE(holds(aten("min", x), {kNan}));
    EXPECT_TRUE(holds(aten("argmin", x), {static_cast<double>(at)}));
  }
}

TEST_F(Along, ReductionsOfNothing) {
  const Tensor x = sample({2, 0});
  EXPECT_TRUE(holds(both("mean.dim", x, Ints{1}), {kNan, kNan}));
  EXPECT_TRUE(holds(both("prod", x), {1}));
  EXPECT_TRUE(holds(both("all.dim", x, 1), {1, 1}));
  EXPECT_TRUE(holds(both("any", x), {0}));
  EXPECT_TRUE(holds(both("any.dims", vector_of({0, 5}), Ints{}), {0, 1}));
  EXPECT_THAT(calling("amax", x, Ints{1}),
              Fails(OY_OUT_OF_RANGE, "dimension 1 of the shape [2, 0] is empty"));
  EXPECT_THAT(calling("argmax", x), Fails(OY_OUT_OF_RANGE, "no largest or smallest element"));
  EXPECT_THAT(calling("mean", sample({2}, Int32)),
              Fails(OY_TYPE_MISMATCH, "a mean cannot be int32"));
}

TEST_F(Along, SortIsStableAndPutsNanOnTop) {
  const Tensor x = vector_of({2, kNan, -kInf, 0, 2, -0.0, -1});
  const auto [values, indices] = aten<Pair>("sort", x);
  EXPECT_TRUE(holds(values, {-kInf, -1, 0, 0, 2, 2, kNan}));
  EXPECT_TRUE(holds(indices, {2, 6, 3, 5, 0, 4, 1}));
  EXPECT_TRUE(holds(both("argsort", x, 0, true), {1, 0, 4, 3, 5, 6, 2}));
  EXPECT_TRUE(holds(both("argsort", int64s_of({INT64_MAX, INT64_MIN, INT64_MAX - 1})), {1, 2, 0}));
}

TEST_F(Along, TopkChoosesAlongAnyDimension) {
  const auto [values, indices] = aten<Pair>("topk", two_by_three(Int16), 1, 0, false);
  EXPECT_TRUE(holds(values, {2, 1, 0}));
  EXPECT_TRUE(holds(indices, {1, 0, 1}));
  const Tensor many = aten("arange", 500);
  EXPECT_TRUE(holds(std::get<1>(aten<Pair>("topk", many, 3)), {499, 498, 497}));
  EXPECT_EQ(layout_of(std::get<1>(aten<Pair>("topk", meta_twin(many), 3))), "int64 [3] [1]");
  EXPECT_THAT([&] { aten<Pair>("topk", many, 501); },
              Fails(OY_OUT_OF_RANGE, "'k' is 501, but must be from 0 to 500"));
}

TEST_F(Along, Statistics) {
  EXPECT_TRUE(holds(both("var", vector_of({100001, 100002, 100003})), {1}));
  EXPECT_TRUE(holds(both("std.dim", two_by_three(), Ints{0}, false), {0.5, 3, 1.5}));
  EXPECT_TRUE(holds(both("var", vector_of({4})), {kNan}));
  const Tensor x = vector_of({3, 0, -4});
  for (const auto [p, norm] : {std::array{2., 5.}, {1, 7}, {0, 2}, {kInf, 4}, {3, std::cbrt(91)}}) {
    EXPECT_TRUE(holds(both("linalg_vector_norm", x, p), {norm}, kSumError));
    EXPECT_TRUE(
        holds(both("_pdist_forward", tensor_of({2, 3}, {4, 1, 1, 1, 1, 5}), p), {norm}, kSumError));
  }
  EXPECT_TRUE(holds(both("pdist", tensor_of({4, 1}, {0, 1, 3, 7})), {1, 3, 7, 2, 6, 4}));
  EXPECT_TRUE(
      holds(both("cdist", tensor_of({2, 1, 1}, {0, 9}), tensor_of({2, 1}, {1, 3})), {1, 3, 8, 6}));
  EXPECT_TRUE(
      holds(both("_weight_norm", tensor_of({1, 2}, {3, 4}), tensor_of({1, 1}, {10})), {6, 8}));
  EXPECT_TRUE(holds(both("diff", x, 1, 0, vector_of({1})), {2, -3, -4}));
}

TEST_F(Along, SoftmaxesSurviveLargeAndMaskedLines) {
  const Tensor x = tensor_of({2, 2}, {1000, 1000, -kInf, -kInf});
  const double log2 = std::log(2);
  EXPECT_TRUE(holds(both("logsumexp", x, Ints{1}), {1000 + log2, -kInf}, kSumError));
  EXPECT_TRUE(holds(both("log_softmax.int", x, 1), {-log2, -log2, kNan, kNan}, kSumError));
  EXPECT_TRUE(holds(both("_safe_softmax", x, 1), {0.5, 0.5, 0, 0}));
}

TEST_P(AlongLoops, SoftmaxKeepsSubnormalResults) {
  for (const auto& [dtype, low] : {std::pair{Float32, -95.0}, {Float64, -720.0}}) {
    const Tensor x = tensor_of({2, 2}, {0, low, low, 0}, dtype);
    for (const int64_t dim : {0, 1}) {
      EXPECT_TRUE(holds(both("softmax.int", x, dim), {1, std::exp(low), std::exp(low), 1}, 1e-3));
    }
  }
}

// Normalises the runs of `length` values.
Values standardized(Values values, size_t length, double eps) {
  for (size_t first = 0; first < values.size(); first += length) {
    const std::span run(&values[first], length);
    double mean = 0;
    double variance = 0;
    for (const double value : run) mean += value / static_cast<double>(length);
    for (const double value : run)
      variance += std::pow(value - mean, 2) / static_cast<double>(length);
    for (double& value : run) value = (value - mean) / std::sqrt(variance + eps);
  }
  return values;
}

Values scaled_and_shifted(Values values, const Values& weights, const Values& biases) {
  for (size_t i = 0; i < values.size(); ++i) values[i] = values[i] * weights[i] + biases[i];
  return values;
}

TEST_P(AlongLoops, LayerAndGroupNormReadEveryDTypeAndLayout) {
  for (const DType dtype : kFloatDTypes) {
    for (const int64_t width : {3, 37, 2100}) {
      const Ints sizes{3, 4, width};
      const Tensor weight = sample({width}, dtype, 2);
      const Tensor gain = sample({4, 1}, dtype, 3);
      const Tensor gains = aten("view", gain, Ints{4});
      const Values values = values_of(sample(sizes, dtype));
      const Values weights = broadcast_values(weight, sizes);
      const Values by_channel = broadcast_values(gain, sizes);
      const Values layers = scaled_and_shifted(standardized(values, width, 0.5), weights, weights);
      const Values groups =
          scaled_and_shifted(standardized(values, 2 * width, 0.5), by_channel, by_channel);
      for (const Tensor& x : layouts_of(sizes, dtype)) {
        EXPECT_TRUE(holds(both("layer_norm", x, Ints{width}, weight, weight, 0.5), layers,
                          epsilon(dtype), kSumError));
        EXPECT_TRUE(
            holds(both("group_norm", x, 2, gains, gains, 0.5), groups, epsilon(dtype), kSumError));
      }
    }
  }
}

TEST_P(AlongLoops, EveryNormCentresAFlatInputToZero) {
  for (const DType dtype : kFloatDTypes) {
    for (const double value : {0.7, 114.3, dtype == Float16 ? -6e4 : -3e38}) {
      for (const int64_t width : {7, 2100}) {
        SCOPED_TRACE(testing::Message() << to_string(dtype) << ' ' << value << ' ' << width);
        const Tensor x = aten("full", Ints{2, 4, 1, width}, value, dtype);
        const Values zeros(x.numel());
        EXPECT_TRUE(holds(aten("layer_norm", x, Ints{width}, None, None, 1e-12), zeros));
        EXPECT_TRUE(holds(aten("group_norm", x, 2, None, None, 1e-12), zeros));
        EXPECT_TRUE(holds(aten("instance_norm", x, None, None, None, None, true, 0.1, 1e-12, false),
                          zeros));
        const Tensor last = aten("clone", x, MemoryFormat::ChannelsLast);
        EXPECT_TRUE(holds(aten("batch_norm", last, None, None, None, None, true, 0.1, 1e-12, false),
                          zeros));
        const auto [variance, mean] = aten<Pair>("var_mean.dim", x, Ints{0, 3}, true, true);
        EXPECT_TRUE(holds(variance, Values(4)));
        EXPECT_TRUE(holds(aten("sub.Tensor", x, mean), zeros));
      }
    }
  }
}

TEST_P(AlongLoops, AnOutlierInFrontLeavesTheMeanItsDigits) {
  Values values(size_t{1} << 16U, 0.25);
  values[0] = 1 << 24;
  const Tensor x = vector_of(values);
  const double mean = (values[0] + 0.25 * 65535) / 65536;
  EXPECT_TRUE(holds(get<1>(aten<Triple>("native_layer_norm", x, Ints{65536}, None, None, 0.0)),
                    {mean}, kSumError));
  EXPECT_TRUE(holds(get<1>(aten<Pair>("var_mean", x, true)), {mean}, kSumError));
}

TEST_F(Along, LayerNormGivesItsStatisticsAndGradients) {
  const Tensor x = tensor_of({1, 4}, {9998, 9998, 10002, 10002});
  const auto [out, mean, rstd] = aten<Triple>("native_layer_norm", x, Ints{4}, None, None, 0.0);
  EXPECT_TRUE(holds(out, {-1, -1, 1, 1}));
  EXPECT_TRUE(holds(mean, {10000}));
  EXPECT_TRUE(holds(rstd, {0.5}));
  const Tensor grad = tensor_of({1, 4}, {4, 0, 0, 0});
  const Tensor ones = vector_of({1, 1, 1, 1});
  const std::vector wanted{true, true, false};
  for (const auto& [of_input, of_weight, of_bias] :
       {aten<Triple>("native_layer_norm_backward", grad, x, Ints{4}, mean, rstd, ones, None,
                     wanted),
        aten<Triple>("native_group_norm_backward", grad, x, mean, rstd, ones, 1, 4, 1, 1,
                     wanted)}) {
    EXPECT_TRUE(holds(of_input, {1, -1, 0, 0}));
    EXPECT_TRUE(holds(of_weight, {-4, 0, 0, 0}));
    EXPECT_EQ(of_bias.numel(), 0);
  }
  EXPECT_TRUE(holds(both("rms_norm", vector_of({1, 7}), Ints{2}), {0.2, 1.4}, kSumError));
}

TEST_P(AlongLoops, BatchNormKeepsChannelsLast) {
  const Tensor x = tensor_of({1, 2, 1, 3}, {1, 3, 5, 2, 6, 10});
  for (const MemoryFormat format : {MemoryFormat::Contiguous, MemoryFormat::ChannelsLast}) {
    const Tensor input = aten("clone", x, format);
    const Tensor out = both("batch_norm", input, vector_of({3, 1}), vector_of({0, 10}),
                            vector_of({1, 2}), vector_of({3, 15}), false, 0.1, 1.0, false);
    EXPECT_TRUE(holds(out, {0, 3, 6, 10, 11, 12}));
    EXPECT_EQ(strides_of(out), strides_of(input));
  }
}

TEST_F(Along, TrainingMovesTheRunningStatistics) {
  const Tensor x = tensor_of({2, 1, 2}, {0, 2, 6, 8});
  const Tensor mean = vector_of({2});
  const Tensor var = vector_of({1});
  EXPECT_TRUE(holds(aten("batch_norm", x, None, None, mean, var, true, 0.75, 6.0, false),
                    {-1, -0.5, 0.5, 1}));
  EXPECT_TRUE(holds(mean, {3.5}));
  EXPECT_TRUE(holds(var, {10.25}, kSumError));
  EXPECT_TRUE(holds(aten("instance_norm", x, None, None, mean, var, true, 1.0, 0.0, false),
                    {-1, 1, -1, 1}));
  EXPECT_TRUE(holds(mean, {4}));
  EXPECT_TRUE(holds(var, {2}));
  EXPECT_TRUE(holds(both("batch_norm", x, None, None, None, None, true, 0.1, 6.0, false),
                    {-1, -0.5, 0.5, 1}));
}

TEST_F(Along, NormsRefuseParametersThatDoNotFit) {
  const Tensor x = sample({2, 4, 3});
  EXPECT_THAT(calling("layer_norm", x, Ints{4}),
              Fails(OY_INVALID_ARGUMENT, "last sizes of the input's [2, 4, 3]"));
  EXPECT_THAT(calling("layer_norm", x, Ints{3}, sample({3}, Float64)),
              Fails(OY_TYPE_MISMATCH, "'weight' is float64, but must be float32"));
  EXPECT_THAT(calling("group_norm", x, 3),
              Fails(OY_INVALID_ARGUMENT, "4 channels cannot be split into 3 equal groups"));
  EXPECT_THAT(
      calling("batch_norm", x, None, None, sample({3}), sample({3}), false, 0.1, 0.1, false),
      Fails(OY_INVALID_ARGUMENT, "'running_mean' has shape [3], but must be [4]"));
  EXPECT_THAT(calling("batch_norm", x, None, None, None, None, false, 0.1, 0.1, false),
              Fails(OY_INVALID_ARGUMENT, "are needed unless 'training' is set"));
}

// float32 runs the fused kernel, and float64 the composite.
TEST_F(Along, AttentionAveragesWhatEachQueryMaySee) {
  for (const DType dtype : {Float32, Float64, Float16}) {
    const Tensor zeros = tensor_of({3, 1}, {0, 0, 0}, dtype);
    const Tensor value = tensor_of({3, 1}, {2, 4, 12}, dtype);
    const Tensor mask = tensor_of({3, 3}, {1, 0, 1, 0, 0, 0, 0, 1, 0}, Bool);
    const Tensor bias = vector_of({std::log(3.0F), 0, -kInf});
    EXPECT_TRUE(holds(both(kAttention, zeros, zeros, value, mask), {7, 0, 4}, kSumError));
    EXPECT_TRUE(holds(both(kAttention, zeros, zeros, value, bias), {2.5, 2.5, 2.5}, kSumError));
    EXPECT_TRUE(
        holds(both(kAttention, zeros, zeros, value, None, 0.0, true), {2, 3, 6}, kSumError));
  }
}

TEST_P(AlongLoops, FusedAttentionAgreesWithTheComposite) {
  const auto attend = [&](DType dtype, const std::optional<Tensor>& mask, bool is_causal) {
    const auto heads = [&](int64_t length, int64_t count, uint32_t seed) {
      return aten("transpose.int", sample({2, length, count, 18}, dtype, seed), 1, 2);
    };
    return both(kAttention, heads(200, 4, 1), heads(101, 2, 2), heads(101, 2, 3), mask, 0.0,
                is_causal, 0.02, true);
  };
  using Mask = std::optional<Tensor>;
  for (const Mask& mask : {Mask(), Mask(layouts_of({2, 1, 200, 101}).back()),
                           Mask(aten("gt.Scalar", sample({2, 4, 1, 101}), 3))}) {
    const Tensor fused = attend(Float32, mask, !mask);
    EXPECT_EQ(layout_of(fused), "float32 [2, 4, 200, 18] [14400, 18, 72, 1]");
    EXPECT_TRUE(holds(fused, values_of(attend(Float64, mask, !mask)), kSumError));
  }
}

TEST_P(AlongLoops, AttentionShowsANanToTheQueriesThatSeeIt) {
  for (const DType dtype : {Float32, Float64, BFloat16}) {
    for (const int64_t length : {3, 100}) {
      const Ints sizes = {1, 1, length, 1};
      const auto attend = [&](const Values& queries, const Values& keys, bool is_causal) {
        return aten(kAttention, tensor_of(sizes, queries, dtype), tensor_of(sizes, keys, dtype),
                    aten("ones", sizes, dtype), None, 0.0, is_causal);
      };
      const Values ones(length, 1);
      for (const int64_t place : {int64_t{0}, length - 1}) {
        Values one_nan = ones;
        one_nan[place] = kNan;
        Values nan_from_there = ones;
        std::fill(nan_from_there.begin() + place, nan_from_there.end(), kNan);
        EXPECT_TRUE(holds(attend(one_nan, ones, false), one_nan, kSumError));
        EXPECT_TRUE(holds(attend(ones, one_nan, false), Values(length, kNan)));
        EXPECT_TRUE(holds(attend(ones, one_nan, true), nan_from_there, kSumError));
      }
      EXPECT_TRUE(holds(attend(ones, Values(length, kInf), false), Values(length, kNan)));
      EXPECT_TRUE(holds(attend(ones, Values(length, -kInf), false), Values(length, 0)));
    }
  }
}

TEST_F(Along, AttentionRefusesWhatDoesNotFit) {
  const Tensor x = sample({3, 2, 4});
  EXPECT_THAT(calling(kAttention, x, sample({3, 2, 5}), x),
              Fails(OY_INVALID_ARGUMENT, "must be [..., L, E], [..., S, E] and [..., S, V]"));
  EXPECT_THAT(calling(kAttention, x, x, x, sample({2, 3})),
              Fails(OY_INVALID_ARGUMENT, "does not broadcast to the scores' [3, 2, 2]"));
  EXPECT_THAT(calling(kAttention, x, sample({2, 2, 4}), x, None, 0.0, false, None, true),
              Fails(OY_INVALID_ARGUMENT, "'key' has 2 heads, which must divide the 3"));
}

TEST_F(Along, GradientsMatchFiniteDifferences) {
  const std::vector<std::function<Tensor(const Tensor&)>> functions = {
      [&](const Tensor& x) { return aten("mean", x); },
      [&](const Tensor& x) { return aten("mean.dim", x, Ints{-1}); },
      [&](const Tensor& x) { return aten("log_softmax.int", x, 0); },
      [&](const Tensor& x) { return aten("rms_norm", x, Ints{3}); },
      [&](const Tensor& x) { return aten("einsum", "ij,kj->ik", std::vector{x, x}); },
      [&](const Tensor& x) { return aten(kAttention, x, x, x, None, 0.0, true); }};
  const Values point = {-1.5, 0.25, 2, 1, 0.5, 0.75};
  for (size_t which = 0; which < functions.size(); ++which) {
    const auto loss = [&](const Tensor& x) {
      const Tensor y = functions[which](x);
      return aten("sum", aten("mul.Tensor", y, sample(sizes_of(y), Float64)));
    };
    Values slopes;
    for (size_t i = 0; i < point.size(); ++i) {
      const auto moved_by = [&](double step) {
        Values moved = point;
        moved[i] += step;
        return values_of(loss(tensor_of({2, 3}, moved, Float64)))[0];
      };
      slopes.push_back((moved_by(0x1p-20) - moved_by(-0x1p-20)) * 0x1p19);
    }
    const Tensor x = require_grad(tensor_of({2, 3}, point, Float64));
    backward(loss(x));
    EXPECT_TRUE(holds(grad_of(x), slopes, 1e-6, 1e-6)) << which;
  }
}

TEST_F(Along, SizesMayBeSymbols) {
  FakeMode mode(runtime);
  const SymInt n = mode.symbol("n", 0, 50);
  const Tensor x = mode.empty({SymInt(2), SymInt(4), n, SymInt(8)}, Float32, Device::cpu());
  const Tensor channel = mode.empty({4}, Float32, Device::cpu());
  const auto shape = [](const Tensor& tensor) { return to_string(tensor.sym_sizes()); };
  for (const Tensor& result :
       {aten(kAttention, x, x, x, None, 0.0, true), aten("layer_norm", x, Ints{8}),
        aten("rms_norm", x, Ints{8}), aten("group_norm", x, 2), aten("log_softmax.int", x, 2),
        aten("batch_norm", x, None, None, channel, channel, false, 0.1, 0.1, false),
        aten("instance_norm", x, channel, None, None, None, true, 0.1, 0.1, false),
        aten("cumsum", x, 2), aten("argsort", x, 2)}) {
    EXPECT_EQ(shape(result), "[2, 4, n, 8]");
  }
  for (const char* name : {"mean.dim", "var.dim", "amax", "logsumexp", "any.dims"}) {
    EXPECT_EQ(shape(aten(name, x, Ints{2})), "[2, 4, 8]");
    EXPECT_EQ(shape(aten(name, x, Ints{1})), "[2, n, 8]");
  }
  EXPECT_EQ(shape(aten("einsum", "bhid,bhjd->bhij", std::vector{x, x})), "[2, 4, n, n]");
  EXPECT_EQ(shape(aten("argmax", x)), "[]");
}

TEST_F(Along, Contractions) {
  const Tensor a = tensor_of({2, 2}, {1, 2, 3, 4});
  const Tensor v = vector_of({1, 10});
  const auto einsum = [&](const char* equation, const std::vector<Tensor>& operands) {
    return aten("einsum", equation, operands);
  };
  EXPECT_TRUE(holds(einsum("ij,jk->ki", {a, a}), {7, 15, 10, 22}));
  EXPECT_TRUE(holds(einsum("i, ij, j", {v, a, v}), {451}));
  EXPECT_TRUE(holds(einsum("...j,j", {a, v}), {21, 43}));
  EXPECT_TRUE(holds(einsum("ii", {a}), {5}));
  EXPECT_THAT([&] { einsum("ij,j", {a, sample({3})}); },
              Fails(OY_INVALID_ARGUMENT, "subscript 'j' has size 3 in operand 1, but 2"));
  EXPECT_THAT([&] { einsum("ij->k", {a}); },
              Fails(OY_INVALID_ARGUMENT, "subscript 'k' must appear"));
  EXPECT_THAT([&] { einsum("i", {a}); }, Fails(OY_INVALID_ARGUMENT, "name 1 dimensions"));
  EXPECT_TRUE(holds(both("mv", a, v), {21, 43}));
  EXPECT_TRUE(holds(both("dot", v, v), {101}));
  EXPECT_TRUE(holds(both("outer", v, v), {1, 10, 10, 100}));
  const Tensor batch = aten("unsqueeze", a, 0);
  EXPECT_TRUE(holds(both("baddbmm", v, batch, batch, 2), {9, 30, 17, 42}));
}

}  // namespace
}  // namespace opyard::test
