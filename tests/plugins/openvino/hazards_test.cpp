// Values that OpenVINO treats otherwise than PyTorch. Each program must give what kernels give.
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
