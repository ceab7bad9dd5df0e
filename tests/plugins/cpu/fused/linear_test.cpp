#include <opyard/autograd.hpp>

#include "tests/plugins/cpu/fused/fixture.hpp"

namespace opyard::test {
namespace {

class FusedLinear : public Fused {
 protected:
  void expect_right(const Tensor& x, const Tensor& weight, const MaybeTensor& bias,
                    const MaybeTensor& residual, const char* activation) const {
    const auto [packed, biases] = cpu<Packed>("pack_linear", weight, bias);
    const Tensor result = cpu("packed_linear", x, packed, biases, residual, activation);
    const Tensor y = aten("linear", wide(x), wide(weight), wide(bias));
    EXPECT_TRUE(is_near(result, ended(y, residual, activation)))
        << layout_of(x) << " times " << layout_of(weight) << ", " << activation;
  }
};
FOR_EACH_INSTRUCTION_SET(FusedLinear);

// Every height and width of a tile, several blocks along each side, and two threads either way.
TEST_P(FusedLinear, MatchesLinearAtEverySize) {
  const std::vector<std::array<int64_t, 3>> sizes = {
      {1, 1, 1},   {2, 3, 16},    {3, 7, 33},    {4, 17, 48},   {5, 31, 64},
      {6, 9, 128}, {13, 600, 70}, {401, 40, 24}, {7, 270, 700}, {1, 1030, 200}};
  for (size_t i = 0; const auto [rows, depth, columns] : sizes) {
    for (const Tensor& weight : {noise({columns, depth}), aten("t", noise({depth, columns}))}) {
      const MaybeTensor bias = i % 3 != 0 ? noise({columns}, 2) : MaybeTensor();
      const MaybeTensor residual = i % 4 < 3 ? noise({rows, columns}, 3) : MaybeTensor();
      expect_right(noise({rows, depth}, 4), weight, bias, residual,
                   kActivations[i++ % kActivations.size()]);
    }
  }
}

TEST_P(FusedLinear, DoesNotDropAGradientInSilence) {
  const auto [packed, biases] = cpu<Packed>("pack_linear", noise({3, 3}), None);
  const Tensor x = require_grad(noise({2, 3}));
  const Tensor loss = aten("sum", aten("add.Tensor", x, cpu("packed_linear", x, packed, biases)));
  EXPECT_THAT([&] { backward(loss); }, Fails(OY_GRADIENT_FAILED, "cpu::packed_linear"));
}

TEST_P(FusedLinear, TakesAnyStridesAndRank) {
  for (const Tensor& weight : layouts_of({20, 9})) {
    for (size_t i = 0; i < 3; ++i) {
      expect_right(layouts_of({2, 3, 9})[i], weight, layouts_of({20})[i], layouts_of({2, 3, 20})[i],
                   "none");
    }
    expect_right(noise({9}), weight, None, None, "relu");
    expect_right(noise({2, 0, 9}), weight, None, noise({2, 0, 20}), "relu");
  }
}

TEST_P(FusedLinear, ReadsLargeAndTransposedWeightsWhereTheyLie) {
  const auto is_copied = [&](const Tensor& weight) {
    return !std::get<0>(cpu<Packed>("pack_linear", weight, None)).shares_storage(weight);
  };
  EXPECT_TRUE(is_copied(noise({70, 9})));
  EXPECT_FALSE(is_copied(aten("t", noise({9, 70}))));
  EXPECT_FALSE(is_copied(runtime.empty({4100, 1030}, DType::Float32)));

  // A weight may also be given as it is.
  const Tensor x = noise({7, 1030}, 2);
  const Tensor weight = noise({131, 1030});
  const Tensor bias = noise({131}, 3);
  EXPECT_TRUE(is_near(cpu("packed_linear", x, weight, bias),
                      aten("linear", wide(x), wide(weight), wide(bias))));
}

TEST_P(FusedLinear, KeepsNanInItsOwnRow) {
  const Tensor x = noise({8, 5});
  x.mutable_values<float>()[7] = std::numeric_limits<float>::quiet_NaN();
  for (const char* activation : kActivations) {
    expect_right(x, noise({70, 5}), None, None, activation);
  }
}

TEST_P(FusedLinear, AddsAResidualToAViewOfTheProduct) {
  const Tensor x = noise({6, 4});
  const Tensor weight = noise({5, 4}, 2);
  const Packed packed = cpu<Packed>("pack_linear", weight, None);
  const auto viewed = [&](const Tensor& residual, const Ints& shape) {
    return cpu("packed_linear", x, get<0>(packed), get<1>(packed), residual, "none", shape);
  };
  const Tensor residual = noise({2, 3, 5}, 3);
  const Tensor y = aten("view", aten("linear", wide(x), wide(weight)), Ints{2, 3, 5});
  EXPECT_TRUE(is_near(viewed(residual, {2, -1, 5}), ended(y, residual, "none")));
  // These would broadcast, or are no view of it.
  EXPECT_THAT([&] { viewed(noise({6, 1, 5}), {1, 6, 5}); }, Fails(OY_NOT_IMPLEMENTED, "Declined"));
  EXPECT_THAT([&] { viewed(noise({1, 3, 5}), {-1, 3, 5}); }, Fails(OY_NOT_IMPLEMENTED, "Declined"));
  EXPECT_THAT([&] { viewed(residual, {-1, -1, 5}); }, Fails(OY_NOT_IMPLEMENTED, "Declined"));
}

TEST_P(FusedLinear, RefusesWhatDoesNotFit) {
  const Packed packed = cpu<Packed>("pack_linear", noise({5, 4}), None);
  const Tensor& weight = get<0>(packed);
  const Tensor& bias = get<1>(packed);
  const Tensor x = noise({2, 4});
  EXPECT_THAT([&] { cpu("packed_linear", noise({2, 3}), weight, bias); },
              Fails(OY_INVALID_ARGUMENT, "needs it to end in 4"));
  EXPECT_THAT([&] { cpu("packed_linear", x, weight, noise({500})); },
              Fails(OY_INVALID_ARGUMENT, "must be the results of cpu::pack_linear"));
  EXPECT_THAT([&] { cpu("packed_linear", x, noise({1, 4, 5}), bias); },
              Fails(OY_INVALID_ARGUMENT, "must be the results of cpu::pack_linear"));
  EXPECT_THAT([&] { cpu("packed_linear", x, weight, bias, None, "tanh"); },
              Fails(OY_INVALID_ARGUMENT, "must be one of [none, relu,"));
  EXPECT_THAT([&] { cpu("packed_linear", x, weight, bias, noise({5})); },
              Fails(OY_NOT_IMPLEMENTED, "Declined"));
  for (const Tensor& odd : {noise({4}), noise({0, 4}), wide(noise({5, 4}))}) {
    EXPECT_THAT([&] { cpu<Packed>("pack_linear", odd, None); },
                Fails(OY_NOT_IMPLEMENTED, "Declined"));
  }
  EXPECT_THAT([&] { cpu<Packed>("pack_linear", noise({5, 4}), noise({2, 5})); },
              Fails(OY_NOT_IMPLEMENTED, "Declined"));
}

TEST_P(FusedLinear, GivesItsShapesOnMeta) {
  const Tensor weight = noise({70, 4});
  const auto [packed, bias] = cpu<Packed>("pack_linear", meta_twin(weight), None);
  EXPECT_EQ(layout_of(packed), layout_of(get<0>(cpu<Packed>("pack_linear", weight, None))));
  const Tensor result = cpu("packed_linear", meta_twin(noise({2, 3, 4})), packed, bias);
  EXPECT_EQ(result.device(), Device::meta());
  EXPECT_EQ(layout_of(result), "float32 [2, 3, 70] [210, 70, 1]");
}

}  // namespace
}  // namespace opyard::test
