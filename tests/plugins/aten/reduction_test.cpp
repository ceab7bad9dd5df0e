// Sums, extremes, statistics and scans.
#include <cmath>
#include <numeric>

#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Reductions = Operators;
using ReductionLoops = Loops;
FOR_EACH_INSTRUCTION_SET(ReductionLoops);

TEST_P(ReductionLoops, SumIsRightInEveryDType) {
  for (const DType dtype : kNamedDTypes) {
    const Tensor x = sample({5, 3, 79}, dtype);
    for (const Ints& dims : {Ints{0}, {1}, {2}, {0, 2}, {0, 1, 2}}) {
      const Tensor sum = both("sum.dim_IntList", x, dims);
      EXPECT_EQ(sum.dtype(), is_floating(dtype) ? dtype : Int64);
      EXPECT_TRUE(
          holds(sum, sums_of(values_of(x), groups_of({5, 3, 79}, dims)), epsilon(dtype) / 2));
    }
  }
}

TEST_P(ReductionLoops, LongSumsLoseNoPrecision) {
  constexpr int64_t kCount = 1 << 22;
  const Tensor tenths = aten("full", Ints{kCount}, 0.1);
  EXPECT_TRUE(holds(aten("sum", tenths), {kCount * 0.1}, 2e-6));
  const Tensor columns = aten("view", tenths, Ints{-1, 16});
  EXPECT_TRUE(
      holds(aten("sum.dim_IntList", columns, Ints{0}), Values(16, kCount * 0.1 / 16), 2e-6));
  EXPECT_TRUE(holds(aten("sum", aten("ones", Ints{4096}, BFloat16)), {4096}));
}

TEST_F(Reductions, SumReadsEveryLayout) {
  for (const Ints& sizes : {Ints{9, 2, 4200}, {3, 25000, 1}, {70, 33, 3}}) {
    const std::vector<Tensor> layouts = layouts_of(sizes);
    for (const Ints& dims : {Ints{0}, {1}, {2}, {0, 2}, {0, 1, 2}}) {
      const Values expected = sums_of(values_of(layouts[0]), groups_of(sizes, dims));
      for (const Tensor& x : layouts)
        EXPECT_TRUE(holds(both("sum.dim_IntList", x, dims), expected));
    }
  }
  const Tensor expanded = aten("expand", vector_of({1, 2, 3}), Ints{1000, 3});
  EXPECT_TRUE(holds(both("sum.dim_IntList", expanded, Ints{0}), {1000, 2000, 3000}));
  EXPECT_TRUE(holds(both("sum.dim_IntList", expanded, Ints{1}), Values(1000, 6)));
}

TEST_F(Reductions, SumDoesNotDependOnTheThreadCount) {
  const Tensor x = aten("exp", aten("arange.start_step", -5.0, 5.0, 1e-5));
  const Runtime single = bundled_runtime("threads = 1");
  const Runtime triple = bundled_runtime("threads = 3");
  EXPECT_EQ(values_of(single.op("aten::sum")(x)), values_of(triple.op("aten::sum")(x)));
}

TEST_F(Reductions, SumShapesItsResult) {
  const Tensor x = sample({2, 3, 4});
  EXPECT_EQ(layout_of(both("sum.dim_IntList", x, Ints{-1, 0}, true)),
            "float32 [1, 3, 1] [3, 1, 1]");
  EXPECT_EQ(layout_of(both("sum.dim_IntList", x, Ints{})), "float32 [] []");
  EXPECT_TRUE(holds(both("sum.dim_IntList", tensor_of({}, {7}), Ints{-1}), {7}));
  EXPECT_TRUE(holds(both("sum.dim_IntList", sample({2, 0}), Ints{1}), {0, 0}));
  EXPECT_EQ(layout_of(both("sum.dim_IntList", sample({2, 0}), Ints{0})), "float32 [0] [1]");
}

TEST_F(Reductions, ConvertToTheGivenDTypeFirst) {
  EXPECT_TRUE(holds(both("sum", vector_of({1.5, 2.5}), Int32), {3}));
  EXPECT_TRUE(holds(both("sum", vector_of({100, 100}, Int8), Int8), {-56}));
  EXPECT_TRUE(holds(both("sum", vector_of({1, -1}), Bool), {1}));
  EXPECT_TRUE(holds(both("sum", vector_of({2049, -2048}), Float16), {0}));
  const Tensor halves = both("softmax.int", vector_of({3, 3}, Int32), -1, Float64);
  EXPECT_EQ(halves.dtype(), Float64);
  EXPECT_TRUE(holds(halves, {0.5, 0.5}));
  EXPECT_EQ(both("_softmax", sample({2}, Float16), 0, true).dtype(), Float32);
}

TEST_F(Reductions, SayWhatIsWrongWithTheirArguments) {
  const Tensor x = sample({2, 3});
  EXPECT_THAT(calling("sum.dim_IntList", x, Ints{2}),
              Fails(OY_OUT_OF_RANGE, "dimension 2", "[2, 3]", "from -2 to 1"));
  EXPECT_THAT(calling("sum.dim_IntList", x, Ints{1, -1}),
              Fails(OY_INVALID_ARGUMENT, "1 appears twice"));
  EXPECT_THAT(calling("_softmax", x, -3, false), Fails(OY_OUT_OF_RANGE, "dimension -3"));
  EXPECT_THAT(calling("_softmax", x, 0, true), Fails(OY_TYPE_MISMATCH, "float16", "float32"));
  EXPECT_THAT(calling("softmax.int", sample({2}, Int64), 0), Fails(OY_TYPE_MISMATCH, "int64"));
}

TEST_P(ReductionLoops, ReducersAreRightInEveryDType) {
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

TEST_P(ReductionLoops, ExtremesKeepNanWhereverItIs) {
  for (const size_t at : {0, 17, 40, 98}) {
    Values values(99, -3);
    values[at] = kNan;
    const Tensor x = vector_of(values);
    EXPECT_TRUE(holds(aten("max", x), {kNan}));
    EXPECT_TRUE(holds(aten("min", x), {kNan}));
    EXPECT_TRUE(holds(aten("argmin", x), {static_cast<double>(at)}));
  }
}

TEST_F(Reductions, ReductionsOfNothing) {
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

TEST_F(Reductions, Statistics) {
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

TEST_F(Reductions, RunningExtremesTakeTheLastOfEqualOnesAndKeepNan) {
  const Tensor x = tensor_of({2, 4}, {1, 3, 3, 2, 5, kNan, 7, 0});
  const auto [largest, places] = aten<Pair>("cummax", x, 1);
  EXPECT_TRUE(holds(largest, {1, 3, 3, 3, 5, kNan, kNan, kNan}));
  EXPECT_TRUE(holds(places, {0, 1, 2, 2, 0, 1, 1, 1}));
  EXPECT_TRUE(holds(std::get<0>(aten<Pair>("cummin", x, 0)), {1, 3, 3, 2, 1, kNan, 3, 0}));
}

}  // namespace
}  // namespace opyard::test
