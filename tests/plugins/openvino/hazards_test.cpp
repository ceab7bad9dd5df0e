// Values that OpenVINO treats otherwise than PyTorch. Each program must give what kernels give.
#include <cfloat>
#include <numbers>
#include <numeric>

#include "cli/conform/delegation/program_builder.hpp"
#include "core/support/abi.hpp"
#include "loader/plugin/deploy.hpp"
#include "program/run/instance.hpp"
#include "tests/plugins/fixture.hpp"

namespace opyard::test {
namespace {

namespace graph = core::graph;
using enum DType;

class OpenVinoHazards : public testing::Test {
 protected:
  static Tensor number(const Scalar& value) { return wrap_number(&core::kHost, value); }

  void load(const Tensor& output) {
    executable = std::make_shared<graph::Executable>(*runtime, call.finish({&output, 1}),
                                                     Device::cpu(), core::Dialect::Execution);
    ASSERT_FALSE(executable->parts.empty());
    instance.emplace(executable);
  }

  Tensor run(const std::vector<Tensor>& inputs) {
    std::vector<oy_value> lent;
    lent.reserve(inputs.size());
    for (const Tensor& input : inputs) lent.push_back(oy_value_tensor(input.get()));
    return value_as<Tensor>(instance->run(lent, {})[0].get());
  }

  uint64_t fallbacks() const { return executable->parts[0].counts().fallbacks; }

  core::Runtime::Handle runtime =
      loader::deploy({.text = "[plugins.aten]\n[plugins.cpu]\n[plugins.meta]\n[plugins.openvino]\n"
                              "cpu_fallback = 'allow'"},
                     nullptr);
  cli::conform::ProgramBuilder call{*runtime, Device::cpu(), "test"};
  std::shared_ptr<graph::Executable> executable;
  std::optional<graph::Instance> instance;
};

TEST_F(OpenVinoHazards, AnIntegerThatGrowsPast24Bits) {
  const Tensor x = call.input({2}, Int64);
  load(call("add.Tensor", call("mul.Tensor", x, x), number(1)));
  EXPECT_TRUE(holds(run({int64s_of({3, 4})}), {10, 17}));
  EXPECT_EQ(fallbacks(), 0);
  EXPECT_TRUE(holds(run({int64s_of({3, 100'001})}), {10, 10'000'200'002}));
}

TEST_F(OpenVinoHazards, TheMaximumOfAMaskedRow) {
  const Tensor x = call.input({2, 2}, Float32);
  load(call("amax", call("masked_fill.Scalar", x, call.input({2, 2}, Bool), -kInf), Ints{1}));
  EXPECT_TRUE(holds(run({tensor_of({2, 2}, {1, 2, 3, 4}), tensor_of({2, 2}, {0, 1, 1, 1}, Bool)}),
                    {1, -kInf}));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, AMaskThatArithmeticMakesANanOf) {
  const Tensor x = call.input({2}, Float32);
  load(call("exp", call("sub.Tensor", x, call.input({2}, Float32))));
  EXPECT_TRUE(holds(run({vector_of({1, -kInf}), vector_of({1, 1})}), {1, 0}));
  EXPECT_EQ(fallbacks(), 0);
  EXPECT_TRUE(holds(run({vector_of({1, -kInf}), vector_of({1, -kInf})}), {1, kNan}));
}

TEST_F(OpenVinoHazards, AComparisonIn16Bits) {
  const Tensor x = call.input({1}, Float16);
  load(call("eq.Tensor", call("add.Tensor", x, call.input({1}, Float16)), x));
  EXPECT_TRUE(holds(run({vector_of({2048}, Float16), vector_of({0.5}, Float16)}), {1}));
}

TEST_F(OpenVinoHazards, TheMeanOfNothingAndASqueezeThatVaries) {
  const Tensor x = call.input({call.symbol("rows", 3, 8), 2}, Float32);
  load(call("mean.dim", call("neg", call("squeeze.dim", x, 0)), Ints{0}));
  EXPECT_TRUE(holds(run({tensor_of({2, 2}, {1, 2, 3, 4})}), {-2, -3}));
  EXPECT_EQ(fallbacks(), 0);
  EXPECT_TRUE(holds(run({tensor_of({0, 2}, {})}), {kNan, kNan}));
}

TEST_F(OpenVinoHazards, SoftplusAndLog1pKeepSmallValues) {
  const Tensor x = call.input({3}, Float32);
  load(call("log1p", call("softplus", x)));
  EXPECT_TRUE(
      holds(run({vector_of({-25, -12, -3})}), {1.388794e-11, 6.144175e-6, 0.04744388}, 1e-5));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, ErfKeepsSmallValues) {
  load(call("erf", call.input({4}, Float32)));
  EXPECT_TRUE(holds(run({vector_of({1e-20, -1e-4, 0.49, 2})}),
                    {1.1283792e-20, -1.1283792e-4, 0.5116683, 0.9953223}, 1e-6));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, ExpReachesBothEndsOfFloat32) {
  load(call("exp", call.input({3}, Float32)));
  EXPECT_TRUE(holds(run({vector_of({88.5, -90, 89})}), {2.7230878e38, 8.1940126e-40, kInf}, 1e-5));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, TheLogarithmOfATinyProbability) {
  load(call("log", call("softmax.int", call.input({2}, Float32), 0)));
  EXPECT_TRUE(holds(run({vector_of({90, 0})}), {0, -90}, 1e-5));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, ANanIsTrue) {
  load(call("to.dtype", call("sqrt", call.input({2}, Float32)), Bool));
  EXPECT_TRUE(holds(run({vector_of({0, -1})}), {0, 1}));
}

TEST_F(OpenVinoHazards, NearestResizingPicksPyTorchsPixels) {
  const Tensor image = call("neg", call.input({1, 1, 1, 35}, Float32));
  load(call("upsample_nearest2d.vec", image, Ints{1, 10}, None));
  Values row(35);
  std::iota(row.begin(), row.end(), 0);
  EXPECT_TRUE(
      holds(run({tensor_of({1, 1, 1, 35}, row)}), {0, -3, -7, -10, -14, -17, -21, -24, -28, -31}));
}

TEST_F(OpenVinoHazards, UninitialisedMemoryIsNoInputOfAPart) {
  const Tensor x = call.input({2}, Float32);
  load(call("relu", call("index_copy", call("empty_like", x), 0, call.input({2}, Int64), x)));
  EXPECT_THAT(executable->program.left_out, testing::IsEmpty());
  EXPECT_TRUE(holds(run({vector_of({3, -4}), int64s_of({1, 0})}), {0, 3}));
}

TEST_F(OpenVinoHazards, AConstantOverASum) {
  const Tensor sums = call("sum.dim_IntList", call.input({2, 2}, Float32), Ints{1});
  load(call("div.Tensor", call.weight(tensor_of({}, {8})), sums));
  EXPECT_TRUE(holds(run({tensor_of({2, 2}, {1, 1, 1, 3})}), {4, 2}));
}

TEST_F(OpenVinoHazards, ASquareWeightThatIsUsedBothWaysRound) {
  const Tensor weight = call.weight(tensor_of({2, 2}, {1, 2, 3, 4}));
  load(call("linear", call("mm", call.input({2, 2}, Float32), weight), weight));
  EXPECT_TRUE(holds(run({tensor_of({2, 2}, {1, 0, 0, 1})}), {5, 11, 11, 25}));
}

TEST_F(OpenVinoHazards, ARowThatAMaskCloses) {
  const Tensor x = call.input({2, 2}, Float32);
  const Tensor masked = call("masked_fill.Scalar", x, call.input({2, 2}, Bool), -kInf);
  load(call("relu", call("softmax.int", masked, -1)));
  const Tensor ones = tensor_of({2, 2}, {1, 1, 1, 1});
  EXPECT_TRUE(holds(run({ones, tensor_of({2, 2}, {0, 1, 0, 0}, Bool)}), {1, 0, 0.5, 0.5}));
  EXPECT_EQ(fallbacks(), 0);
  EXPECT_TRUE(holds(run({ones, tensor_of({2, 2}, {0, 1, 1, 1}, Bool)}), {1, 0, kNan, kNan}));
}

TEST_F(OpenVinoHazards, AColumnThatAnAddedMaskCloses) {
  const Tensor scores = call("tanh", call.input({2, 2}, Float32));
  load(call("relu",
            call("softmax.int", call("add.Tensor", scores, call.input({2, 2}, Float32)), 0)));
  const Tensor zeros = tensor_of({2, 2}, {0, 0, 0, 0});
  EXPECT_TRUE(holds(run({zeros, tensor_of({2, 2}, {-kInf, -kInf, 0, 0})}), {0, 0, 1, 1}));
  EXPECT_EQ(fallbacks(), 0);
  EXPECT_TRUE(holds(run({zeros, tensor_of({2, 2}, {-kInf, 0, -kInf, 0})}), {kNan, 0.5, kNan, 0.5}));
}

TEST_F(OpenVinoHazards, TheLeastFloatAsAMaskRaisesNoAlarm) {
  const Tensor x = call.input({1, 2}, Float32);
  load(call("softmax.int", call("sub.Tensor", x, call("amax", x, Ints{1}, true)), -1));
  EXPECT_TRUE(holds(run({tensor_of({1, 2}, {-FLT_MAX, 3})}), {0, 1}));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, SquaresThatOverflow) {
  const Tensor x = call.input({1}, Float32);
  const Tensor y = call.input({1}, Float32);
  load(call("relu", call("sub.Tensor", call("mul.Tensor", x, x), call("mul.Tensor", y, y))));
  EXPECT_TRUE(holds(run({vector_of({3e6}), vector_of({1e6})}), {8e12}, 1e-6));
  EXPECT_EQ(fallbacks(), 0);
  EXPECT_TRUE(holds(run({vector_of({1e30}), vector_of({2e30})}), {kNan}));
}

TEST_F(OpenVinoHazards, LayersThatOverflowOnlyDeepInside) {
  Tensor x = call.input({1, 2}, Float32);
  for (int layer = 0; layer < 16; ++layer) {
    // Each doubles the first column, and makes 2 ** 20 times as much of the second.
    x = call("relu", call("linear", x, call.weight(tensor_of({2, 2}, {2, 0, 0, 0x1p20}))));
  }
  load(x);
  EXPECT_TRUE(holds(run({tensor_of({1, 2}, {1, 0})}), {65536, 0}));
  EXPECT_EQ(fallbacks(), 0);
  EXPECT_TRUE(holds(run({tensor_of({1, 2}, {1, 1})}), {kNan, kNan}));
}

TEST_F(OpenVinoHazards, AttentionScoresThatOverflow) {
  const Tensor x = call.input({1, 1, 2, 1}, Float32);
  load(call("scaled_dot_product_attention", x, x, x));
  EXPECT_TRUE(holds(run({tensor_of({1, 1, 2, 1}, {5, 5})}), {5, 5}));
  EXPECT_EQ(fallbacks(), 0);
  EXPECT_TRUE(holds(run({tensor_of({1, 1, 2, 1}, {1e30, 1e30})}), {kNan, kNan}));
}

TEST_F(OpenVinoHazards, AConstantThatIsAddedInOrderToRound) {
  const Tensor shifted = call("add.Tensor", call.input({2}, Float32), number(12582912.0));
  const Tensor constant = call.weight(tensor_of({}, {12582912}));
  load(call("sub.Tensor", call("view", shifted, Ints{1, 2}), constant));
  EXPECT_TRUE(holds(run({vector_of({1.4, -2.7})}), {1, -3}));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, AnOffsetIsTakenOffBeforeItIsScaled) {
  const Tensor offset = call("sub.Tensor", call.input({1}, Float32), number(1e6));
  load(call("mul.Tensor", offset, number(3.3)));
  EXPECT_TRUE(holds(run({vector_of({1'000'000.0625})}), {0.20625}, 1e-6));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, FactorsWhoseProductNoFloatHolds) {
  Tensor x = call.input({1}, Float32);
  for (int i = 0; i < 5; ++i) x = call("mul.Tensor", x, call.weight(vector_of({0x1p-32})));
  load(call("mul.Tensor", x, number(0x1p33)));
  EXPECT_TRUE(holds(run({vector_of({0x1p127})}), {1}));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, AFactorThatTheWeightsCannotTakeUp) {
  const Tensor weight = call.weight(tensor_of({2, 1}, {8, 16}));
  load(call("mul.Tensor", call("linear", call.input({1, 1}, Float32), weight), number(0x1p126)));
  EXPECT_TRUE(holds(run({tensor_of({1, 1}, {0x1p-126})}), {8, 16}));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, ACastThatIsUndoneStillRounds) {
  const Tensor x = call("neg", call.input({1}, Float32));
  load(call("to.dtype", call("view", call("to.dtype", x, BFloat16), Ints{1, 1}), Float32));
  EXPECT_TRUE(holds(run({vector_of({1.001})}), {-1}));
}

TEST_F(OpenVinoHazards, ASubnormalFactor) {
  const Tensor x = call("neg", call.input({1}, Float32));
  load(call("mul.Tensor", x, call.weight(vector_of({0x1p-130}))));
  EXPECT_TRUE(holds(run({vector_of({0x1p127})}), {-0.125}));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, ASubnormalInAnEmbeddingThatIsTiedToTheHead) {
  const Tensor table = call.weight(tensor_of({3, 2}, {1, 0x1p-130, 0, 1, 2, 2}));
  const Tensor row = call("embedding", table, call.input({1}, Int64));
  load(call("linear", call("mul.Tensor", row, call.input({2}, Float32)), table));
  EXPECT_TRUE(holds(run({int64s_of({0}), vector_of({1, 0x1p127})}), {1, 0.125, 2.25}));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, ABoundThatRoundsToOne) {
  const Tensor chance = call("clamp", call.input({1}, Float32), 0, 1 - 1e-8);
  const Tensor rest = call("rsub.Scalar", chance, 1);
  load(call("relu", call("mul.Tensor", rest, call("log", rest))));
  EXPECT_TRUE(holds(run({vector_of({2})}), {kNan}));
}

TEST_F(OpenVinoHazards, AnOverflowInABranchThatIsDiscardedRaisesNoAlarm) {
  load(call("relu", call("elu", call.input({2}, Float32))));
  EXPECT_TRUE(holds(run({vector_of({200, -1})}), {200, 0}));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, AClosedRowThatIsFilledAgainRaisesNoAlarm) {
  const Tensor x = call.input({2, 2}, Float32);
  const Tensor mask = call.input({2, 2}, Bool);
  const Tensor chances = call("softmax.int", call("masked_fill.Scalar", x, mask, -kInf), -1);
  load(call("relu", call("masked_fill.Scalar", chances, mask, 0)));
  EXPECT_TRUE(holds(run({tensor_of({2, 2}, {1, 1, 1, 1}), tensor_of({2, 2}, {0, 1, 1, 1}, Bool)}),
                    {1, 0, 0, 0}));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, AClosedRowOfAttention) {
  const Tensor x = call.input({2, 2}, Float32);
  const Tensor scores =
      call("masked_fill.Scalar", call("mm", x, x), call.input({2, 2}, Bool), -kInf);
  load(call("mm", call("softmax.int", scores, -1), x));
  const Tensor ones = tensor_of({2, 2}, {1, 1, 1, 1});
  EXPECT_TRUE(holds(run({ones, tensor_of({2, 2}, {0, 1, 0, 0}, Bool)}), {1, 1, 1, 1}));
  EXPECT_EQ(fallbacks(), 0);
  EXPECT_TRUE(holds(run({ones, tensor_of({2, 2}, {0, 1, 1, 1}, Bool)}), {1, 1, kNan, kNan}));
}

TEST_F(OpenVinoHazards, ACastRoundsToTheNearestEven) {
  load(call("to.dtype", call("neg", call.input({call.symbol("n", 6, 8)}, Float32)), BFloat16));
  constexpr double kStep = 0x1p-7;
  EXPECT_TRUE(holds(run({vector_of({1 + (0.75 * kStep), 1 + (0.5 * kStep), 1 + (1.5 * kStep), 0,
                                    0x1p127, kInf})}),
                    {-1 - kStep, -1, -1 - (2 * kStep), 0, -0x1p127, -kInf}, 0, 0));
  EXPECT_EQ(fallbacks(), 0);
}

// OpenVINO works through the values in blocks of at most 64 columns.
TEST_F(OpenVinoHazards, MaskedAttentionWithWideHeads) {
  const Tensor query = call.input({2, 2, 40, 8}, Float32);
  const Tensor values = call.input({2, 2, 40, 128}, Float32);
  load(call("scaled_dot_product_attention", query, query, values, call.input({40, 40}, Bool)));
  const Tensor ones = tensor_of({2, 2, 40, 128}, Values(size_t{4} * 40 * 128, 1));
  const Tensor mask = tensor_of({40, 40}, Values(size_t{40} * 40, 1), Bool);
  EXPECT_TRUE(holds(run({sample({2, 2, 40, 8}), ones, mask}), values_of(ones), 1e-5));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, AMaskAfterAttentionWithWideHeads) {
  const Tensor query = call.input({2, 2, 40, 8}, Float32);
  const Tensor values = call.input({2, 2, 40, 128}, Float32);
  const Tensor result = call("scaled_dot_product_attention", query, query, values);
  load(call("masked_fill.Scalar", result, call.input({40, 1}, Bool), 0));
  const Tensor ones = tensor_of({2, 2, 40, 128}, Values(size_t{4} * 40 * 128, 1));
  const Tensor mask = tensor_of({40, 1}, Values(40, 0), Bool);
  EXPECT_TRUE(holds(run({sample({2, 2, 40, 8}), ones, mask}), values_of(ones), 1e-5));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, AttentionWithAsManyTokensAsHeads) {
  const auto centred = [](const Ints& sizes, uint32_t seed) {
    Values values = values_of(sample(sizes, Float32, seed));
    for (double& each : values) each = (each - 4) / 4;
    return tensor_of(sizes, values);
  };
  const Tensor x = call.input({3, 2, 32}, Float32);
  std::vector<Tensor> heads;
  for (uint32_t seed = 2; seed < 5; ++seed) {
    const Tensor projected =
        call("linear", x, call.weight(centred({32, 32}, seed)), call.weight(centred({32}, seed)));
    heads.push_back(call("transpose.int", call("view", projected, Ints{3, 2, 2, 16}), 1, 2));
  }
  const Tensor result = call("scaled_dot_product_attention", heads[0], heads[1], heads[2]);
  const Tensor input = centred({3, 2, 32}, 1);
  const oy_value lent = oy_value_tensor(input.get());
  // The ATen dialect has no parts.
  graph::Instance on_kernels(std::make_shared<graph::Executable>(
      *runtime, call.finish({&result, 1}), Device::cpu(), core::Dialect::ATen));
  const auto expected = value_as<Tensor>(on_kernels.run({&lent, 1}, {})[0].get());
  load(result);
  EXPECT_TRUE(holds(run({input}), values_of(expected), 1e-3, 1e-3));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, ExpOfIntegers) {
  load(call("exp", call.input({2}, Int64)));
  EXPECT_TRUE(holds(run({int64s_of({0, 1})}), {1, std::numbers::e}, 1e-6));
  EXPECT_EQ(fallbacks(), 0);
}

TEST_F(OpenVinoHazards, ASubnormalWeightCountsBesideAHugeActivation) {
  load(call("linear", call.input({1, 2}, Float32), call.weight(tensor_of({1, 2}, {1, 0x1p-130}))));
  EXPECT_TRUE(holds(run({tensor_of({1, 2}, {1, 1})}), {1}));
  EXPECT_EQ(fallbacks(), 0);
  EXPECT_TRUE(holds(run({tensor_of({1, 2}, {1, 0x1p127})}), {1.125}));
}

TEST_F(OpenVinoHazards, ANanThatAnEarlierRunLeftInTheCache) {
  const Tensor cache = call.weight(tensor_of({2, 1}, {0, 0}));
  const Tensor place = call.input({1}, Int64);
  load(call("relu", call("index_copy_", cache, 0, place, call.input({1, 1}, Float32))));
  const auto write = [&](int64_t row, double value) {
    return run({int64s_of({row}), tensor_of({1, 1}, {value})});
  };
  EXPECT_TRUE(holds(write(0, kNan), {kNan, 0}));
  EXPECT_TRUE(holds(write(1, 2), {kNan, 2}));
  EXPECT_TRUE(holds(write(0, 1), {1, 2}));
  EXPECT_EQ(fallbacks(), 2);
}

TEST_F(OpenVinoHazards, AnAlarmLeavesTheCacheAsItWas) {
  const Tensor cache = call.weight(tensor_of({3, 1}, {0, 0, 0}));
  const Tensor place = call.input({1}, Int64);
  const Tensor written = call("index_copy_", cache, 0, place, call.input({1, 1}, Float32));
  load(call("clamp", call("div.Tensor", written, call.input({1}, Float32)), -9, 9));
  const auto write = [&](int64_t row, double value, double divisor) {
    return run({int64s_of({row}), tensor_of({1, 1}, {value}), vector_of({divisor})});
  };
  EXPECT_TRUE(holds(write(2, 4, 1), {0, 0, 4}));
  EXPECT_THAT([&] { write(3, 5, 1); }, Fails(OY_OUT_OF_RANGE, "index 3"));
  EXPECT_TRUE(holds(write(0, 1, 1), {1, 0, 4}));
  EXPECT_EQ(fallbacks(), 1);
  EXPECT_TRUE(holds(write(1, -2, 0), {9, -9, 9}));
  EXPECT_TRUE(holds(write(0, 3, 1), {3, -2, 4}));
}

}  // namespace
}  // namespace opyard::test
