// Softmax, its logarithm and its backward operator.
#include <cmath>
#include <numeric>

#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Softmax = Operators;
using SoftmaxLoops = Loops;
FOR_EACH_INSTRUCTION_SET(SoftmaxLoops);

Values softmax_of(const Tensor& tensor, int64_t dim) {
  Values values = values_of(tensor);
  for (double& value : values) value = std::exp(value);
  const Values groups = groups_of(sizes_of(tensor), {dim});
  const Values sums = sums_of(values, groups);
  for (size_t i = 0; i < values.size(); ++i) values[i] /= sums[static_cast<size_t>(groups[i])];
  return values;
}

TEST_P(SoftmaxLoops, SoftmaxIsRightAlongAnyDimension) {
  for (const DType dtype : kFloatDTypes) {
    for (const Ints& sizes : {Ints{3, 4, 5}, {2, 130, 17}, {3, 1, 2100}}) {
      const Tensor x = layouts_of(sizes, dtype)[sizes[0] == 2 ? 2 : 0];
      for (const int64_t dim : {0, 1, 2}) {
        const double error = epsilon(dtype) * (element_size(dtype) == 2 ? 1 : 64);
        EXPECT_TRUE(
            holds(both("_softmax", x, dim, false), softmax_of(x, dim), error, error / 4096));
      }
    }
  }
}

TEST_P(SoftmaxLoops, SoftmaxHandlesSpecialValues) {
  const Values rows = {4096, 4096, 0, -kInf, -kInf, -kInf, 1, kNan, kNan, 1, kInf, 1, -4096, 4096};
  const Values expected = {0.5, 0.5, 1, 0, kNan, kNan, kNan, kNan, kNan, kNan, kNan, kNan, 0, 1};
  for (const DType dtype : kFloatDTypes) {
    const Tensor x = tensor_of({7, 2}, rows, dtype);
    EXPECT_TRUE(holds(both("_softmax", x, 1, false), expected));
    EXPECT_TRUE(holds(aten("t", both("_softmax", aten("t", x), 0, false)), expected));
  }
}

TEST_F(Softmax, SoftmaxTakesEmptyLargeAndZeroDimensionalTensors) {
  EXPECT_EQ(layout_of(both("softmax.int", sample({2, 0}), 1)), "float32 [2, 0] [1, 1]");
  EXPECT_TRUE(holds(both("softmax.int", sample({}), -1), {1}));
  const Tensor x = sample({70, 600});
  EXPECT_TRUE(holds(both("softmax.int", x, 0), softmax_of(x, 0), 1e-5));
  EXPECT_TRUE(holds(both("softmax.int", x, 1), softmax_of(x, 1), 1e-5));
}

TEST_F(Softmax, SoftmaxesSurviveLargeAndMaskedLines) {
  const Tensor x = tensor_of({2, 2}, {1000, 1000, -kInf, -kInf});
  const double log2 = std::log(2);
  EXPECT_TRUE(holds(both("logsumexp", x, Ints{1}), {1000 + log2, -kInf}, kSumError));
  EXPECT_TRUE(holds(both("log_softmax.int", x, 1), {-log2, -log2, kNan, kNan}, kSumError));
  EXPECT_TRUE(holds(both("_safe_softmax", x, 1), {0.5, 0.5, 0, 0}));
}

TEST_P(SoftmaxLoops, SoftmaxKeepsSubnormalResults) {
  for (const auto& [dtype, low] : {std::pair{Float32, -95.0}, {Float64, -720.0}}) {
    const Tensor x = tensor_of({2, 2}, {0, low, low, 0}, dtype);
    for (const int64_t dim : {0, 1}) {
      EXPECT_TRUE(holds(both("softmax.int", x, dim), {1, std::exp(low), std::exp(low), 1}, 1e-3));
    }
  }
}

TEST_P(SoftmaxLoops, SoftmaxBackwardIsRightAlongEachDimension) {
  for (const Ints& sizes : {Ints{3, 131, 19}, {2, 3, 2101}}) {
    for (const DType dtype : kFloatDTypes) {
      const Tensor grad = layouts_of(sizes, dtype)[2];
      const Tensor output = aten("div.Scalar", sample(sizes, dtype, 2), 1024);
      const Values p = values_of(output);
      for (const int64_t dim : {0, 1, 2}) {
        Values expected = values_of(grad);
        for (size_t i = 0; i < p.size(); ++i) expected[i] *= p[i];
        const Values groups = groups_of(sizes, {dim});
        const Values sums = sums_of(expected, groups);
        for (size_t i = 0; i < p.size(); ++i) {
          expected[i] -= p[i] * sums[static_cast<size_t>(groups[i])];
        }
        EXPECT_TRUE(holds(both("_softmax_backward_data", grad, output, dim, dtype), expected,
                          epsilon(dtype), 1e-7));
      }
    }
  }
}

TEST_F(Softmax, SoftmaxBackwardUndoesHalfToFloatAndChecksItsInputs) {
  const Tensor x = sample({2, 3});
  EXPECT_EQ(both("_softmax_backward_data", x, x, 1, Float16).dtype(), Float16);
  EXPECT_THAT(calling("_softmax_backward_data", x, sample({2, 1}), 1, Float32),
              Fails(OY_INVALID_ARGUMENT, "[2, 3]", "[2, 1]"));
  EXPECT_THAT(calling("_softmax_backward_data", x, sample({2, 3}, Float64), 1, Float32),
              Fails(OY_TYPE_MISMATCH, "float32", "float64"));
}

}  // namespace
}  // namespace opyard::test
