// Layer, group and batch normalisation.
#include <cmath>

#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Normalization = Operators;
using NormalizationLoops = Loops;
FOR_EACH_INSTRUCTION_SET(NormalizationLoops);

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

TEST_P(NormalizationLoops, LayerAndGroupNormReadEveryDTypeAndLayout) {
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

TEST_P(NormalizationLoops, EveryNormCentresAFlatInputToZero) {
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

TEST_P(NormalizationLoops, AnOutlierInFrontLeavesTheMeanItsDigits) {
  Values values(size_t{1} << 16U, 0.25);
  values[0] = 1 << 24;
  const Tensor x = vector_of(values);
  const double mean = (values[0] + 0.25 * 65535) / 65536;
  EXPECT_TRUE(holds(get<1>(aten<Triple>("native_layer_norm", x, Ints{65536}, None, None, 0.0)),
                    {mean}, kSumError));
  EXPECT_TRUE(holds(get<1>(aten<Pair>("var_mean", x, true)), {mean}, kSumError));
}

TEST_F(Normalization, LayerNormGivesItsStatisticsAndGradients) {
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

TEST_P(NormalizationLoops, BatchNormKeepsChannelsLast) {
  const Tensor x = tensor_of({1, 2, 1, 3}, {1, 3, 5, 2, 6, 10});
  for (const MemoryFormat format : {MemoryFormat::Contiguous, MemoryFormat::ChannelsLast}) {
    const Tensor input = aten("clone", x, format);
    const Tensor out = both("batch_norm", input, vector_of({3, 1}), vector_of({0, 10}),
                            vector_of({1, 2}), vector_of({3, 15}), false, 0.1, 1.0, false);
    EXPECT_TRUE(holds(out, {0, 3, 6, 10, 11, 12}));
    EXPECT_EQ(strides_of(out), strides_of(input));
  }
}

TEST_F(Normalization, TrainingMovesTheRunningStatistics) {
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

TEST_F(Normalization, NormsRefuseParametersThatDoNotFit) {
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

}  // namespace
}  // namespace opyard::test
