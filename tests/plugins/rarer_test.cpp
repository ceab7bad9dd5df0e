// Losses, placements, ranks, windows and draws, which aten makes of other operators.
#include <cmath>
#include <numbers>

#include "tests/plugins/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Rarer = Operators;
using Pair = std::tuple<Tensor, Tensor>;

constexpr double kRounding = 1e-6;
constexpr double kLn2 = std::numbers::ln2;

TEST_F(Rarer, ClassLossesWeighSkipAndCheckTheirLabels) {
  const Tensor scores = tensor_of({3, 2}, {-1, -2, -3, -4, kNan, kNan});
  const Tensor labels = int64s_of({1, 0, -100});
  EXPECT_TRUE(holds(both("nll_loss", scores, labels, None, 0), {2, 3, 0}));
  EXPECT_TRUE(holds(both("nll_loss", scores, labels, vector_of({3, 1})), {2.75}));
  EXPECT_TRUE(holds(
      both("cross_entropy_loss", tensor_of({1, 2}, {7, 7}), int64s_of({1}), None, 1, -100, 0.5),
      {kLn2}, kRounding));
  for (const int64_t label : {2, -1}) {
    EXPECT_THAT([&] { aten("nll_loss", scores, int64s_of({0, label, 0})); },
                Fails(OY_OUT_OF_RANGE, "index"));
  }
}

TEST_F(Rarer, ElementLossesReduceAsAsked) {
  const Tensor x = vector_of({0, 1, 4});
  const Tensor zeros = vector_of({0, 0, 0});
  EXPECT_TRUE(holds(both("mse_loss", x, zeros, 2), {17}));
  EXPECT_TRUE(holds(both("huber_loss", x, zeros, 0, 2.0), {0, 0.5, 6}));
  EXPECT_TRUE(holds(both("smooth_l1_loss", x, zeros, 0, 0.0), {0, 1, 4}));
  EXPECT_TRUE(holds(both("binary_cross_entropy", vector_of({0, 0.5, 1}), zeros, None, 0),
                    {0, kLn2, 100}, kRounding));
  EXPECT_THAT([&] { aten("binary_cross_entropy", x, zeros); },
              Fails(OY_INVALID_ARGUMENT, "'self'", "from 0 to 1"));
  EXPECT_THAT(calling("l1_loss", x, zeros, 3), Fails(OY_INVALID_ARGUMENT, "'reduction' is 3"));
}

TEST_F(Rarer, PlacementsCheckTheirIndices) {
  const Tensor pooled = tensor_of({1, 1, 1}, {5});
  const auto at = [&](double place) { return tensor_of({1, 1, 1}, {place}, Int64); };
  EXPECT_TRUE(holds(both("max_unpool2d", pooled, at(2), Ints{2, 2}), {0, 0, 5, 0}));
  EXPECT_THAT([&] { aten("max_unpool2d", pooled, at(4), Ints{2, 2}); },
              Fails(OY_OUT_OF_RANGE, "4"));
  const Tensor x = vector_of({1, 0, 3});
  EXPECT_TRUE(holds(both("put", x, at(-1), pooled, true), {1, 0, 8}));
  EXPECT_THAT([&] { aten("put", x, at(3), pooled); }, Fails(OY_OUT_OF_RANGE, "3"));
  EXPECT_THAT([&] { aten("index_reduce", x, 0, int64s_of({3}), vector_of({1}), "prod"); },
              Fails(OY_OUT_OF_RANGE, "3"));
  EXPECT_TRUE(holds(both("nonzero_static", x, 3), {0, 2, -1}));
  EXPECT_TRUE(
      holds(aten("fill_diagonal_", aten("zeros", Ints{4, 2}), 1, true), {1, 0, 0, 1, 0, 0, 1, 0}));
}

TEST_F(Rarer, AMedianIsTheLowerMiddleOrTheFirstNan) {
  const Tensor x = tensor_of({2, 4}, {4, 1, 3, 2, 0, kNan, kNan, 1});
  const auto [values, places] = aten<Pair>("median.dim", x, 1);
  EXPECT_TRUE(holds(values, {2, kNan}));
  EXPECT_TRUE(holds(places, {3, 1}));
  EXPECT_TRUE(holds(both("nanmean", x, Ints{1}), {2.5, 0.5}));
}

TEST_F(Rarer, LargeOperandsDoNotOverflow) {
  EXPECT_TRUE(
      holds(both("ldexp.Tensor", vector_of({0, 0x1p-100}), int64s_of({999, 200})), {0, 0x1p100}));
  EXPECT_TRUE(
      holds(both("hypot", vector_of({3e30, 0}), vector_of({4e30, 0})), {5e30, 0}, kRounding));
  EXPECT_TRUE(holds(both("logcumsumexp", vector_of({-500, 500, 500}), 0), {-500, 500, 500 + kLn2},
                    kRounding));
}

TEST_F(Rarer, WindowsAndGridsAreSampledEvenly) {
  EXPECT_TRUE(holds(aten("hann_window", 4), {0, 0.5, 1, 0.5}, 0, kRounding));
  EXPECT_TRUE(holds(aten("hamming_window.periodic", 3, false), {0.08, 1, 0.08}, 0, kRounding));
  const Tensor theta = tensor_of({1, 2, 3}, {2, 0, 10, 0, 1, 5});
  EXPECT_TRUE(holds(both("affine_grid_generator", theta, Ints{1, 1, 1, 2}, false), {9, 5, 11, 5}));
}

TEST_F(Rarer, FunctionalDrawsLeaveTheirArgumentAlone) {
  const Tensor zeros = aten("zeros", Ints{100000});
  EXPECT_TRUE(holds(aten("mean", aten("uniform", zeros, 2.0, 4.0)), {3}, 0, 0.03));
  EXPECT_TRUE(holds(aten("var", aten("normal_functional", zeros, 1.0, 0.5)), {0.25}, 0, 0.03));
  EXPECT_TRUE(holds(aten("mean", aten("exponential", zeros, 4.0)), {0.25}, 0, 0.03));
  EXPECT_TRUE(holds(aten("mean", aten("random.to", zeros, 3)), {1}, 0, 0.03));
  EXPECT_TRUE(holds(aten("count_nonzero", zeros), {0}));
  EXPECT_TRUE(holds(both("rrelu", vector_of({-4, 4}), 0.25, 0.75), {-2, 4}));
}

}  // namespace
}  // namespace opyard::test
