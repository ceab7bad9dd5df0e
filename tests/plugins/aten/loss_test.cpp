// Loss functions.
#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Losses = Operators;

TEST_F(Losses, ClassLossesWeighSkipAndCheckTheirLabels) {
  const Tensor scores = tensor_of({3, 2}, {-1, -2, -3, -4, kNan, kNan});
  const Tensor labels = int64s_of({1, 0, -100});
  EXPECT_TRUE(holds(both("nll_loss", scores, labels, None, 0), {2, 3, 0}));
  EXPECT_TRUE(holds(both("nll_loss", scores, labels, vector_of({3, 1})), {2.75}));
  EXPECT_TRUE(holds(
      both("cross_entropy_loss", tensor_of({1, 2}, {7, 7}), int64s_of({1}), None, 1, -100, 0.5),
      {kLn2}, kClose));
  for (const int64_t label : {2, -1}) {
    EXPECT_THAT([&] { aten("nll_loss", scores, int64s_of({0, label, 0})); },
                Fails(OY_OUT_OF_RANGE, "index"));
  }
}

TEST_F(Losses, ElementLossesReduceAsAsked) {
  const Tensor x = vector_of({0, 1, 4});
  const Tensor zeros = vector_of({0, 0, 0});
  EXPECT_TRUE(holds(both("mse_loss", x, zeros, 2), {17}));
  EXPECT_TRUE(holds(both("huber_loss", x, zeros, 0, 2.0), {0, 0.5, 6}));
  EXPECT_TRUE(holds(both("smooth_l1_loss", x, zeros, 0, 0.0), {0, 1, 4}));
  EXPECT_TRUE(holds(both("binary_cross_entropy", vector_of({0, 0.5, 1}), zeros, None, 0),
                    {0, kLn2, 100}, kClose));
  EXPECT_THAT([&] { aten("binary_cross_entropy", x, zeros); },
              Fails(OY_INVALID_ARGUMENT, "'self'", "from 0 to 1"));
  EXPECT_THAT(calling("l1_loss", x, zeros, 3), Fails(OY_INVALID_ARGUMENT, "'reduction' is 3"));
}

}  // namespace
}  // namespace opyard::test
