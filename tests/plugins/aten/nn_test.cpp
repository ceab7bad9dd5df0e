// Attention and recurrent layers, and the gradients and symbolic sizes of whole layers.
#include <cmath>
#include <opyard/abstract.hpp>
#include <opyard/autograd.hpp>

#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Layers = Operators;
using AttentionLoops = Loops;
FOR_EACH_INSTRUCTION_SET(AttentionLoops);

constexpr const char* kAttention = "scaled_dot_product_attention";

// float32 runs the fused kernel, and float64 the composite.
TEST_F(Layers, AttentionAveragesWhatEachQueryMaySee) {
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

TEST_P(AttentionLoops, FusedAttentionAgreesWithTheComposite) {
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

TEST_P(AttentionLoops, AttentionShowsANanToTheQueriesThatSeeIt) {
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

TEST_F(Layers, AttentionRefusesWhatDoesNotFit) {
  const Tensor x = sample({3, 2, 4});
  EXPECT_THAT(calling(kAttention, x, sample({3, 2, 5}), x),
              Fails(OY_INVALID_ARGUMENT, "must be [..., L, E], [..., S, E] and [..., S, V]"));
  EXPECT_THAT(calling(kAttention, x, x, x, sample({2, 3})),
              Fails(OY_INVALID_ARGUMENT, "does not broadcast to the scores' [3, 2, 2]"));
  EXPECT_THAT(calling(kAttention, x, sample({2, 2, 4}), x, None, 0.0, false, None, true),
              Fails(OY_INVALID_ARGUMENT, "'key' has 2 heads, which must divide the 3"));
}

TEST_F(Layers, ARecurrentLayerSweepsBothWays) {
  const Tensor x = tensor_of({3, 1, 1}, {1, 2, 3});
  const Tensors params{tensor_of({1, 1}, {1}), tensor_of({1, 1}, {2}), tensor_of({1, 1}, {1}),
                       tensor_of({1, 1}, {10})};
  const auto sweep = [&](const Tensors& given) {
    return aten<Pair>("rnn_relu.input", x, tensor_of({2, 1, 1}, {1, 0}), given, false, 1, 0.0,
                      false, true, false);
  };
  EXPECT_TRUE(holds(std::get<0>(sweep(params)), {3, 321, 8, 32, 19, 3}));
  EXPECT_TRUE(holds(std::get<1>(sweep(params)), {19, 321}));
  EXPECT_THAT([&] { sweep({params[0]}); }, Fails(OY_INVALID_ARGUMENT, "needs 2 for each of 2"));
}

TEST_F(Layers, GradientsMatchFiniteDifferences) {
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

TEST_F(Layers, SizesMayBeSymbols) {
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

}  // namespace
}  // namespace opyard::test
