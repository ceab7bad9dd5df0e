// The rarer operators that aten makes of others, and the out= forms of factories.
#include <cmath>
#include <numbers>

#include "tests/plugins/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Derived = Operators;
using Pair = std::tuple<Tensor, Tensor>;
using Tensors = std::vector<Tensor>;

constexpr double kClose = 1e-6;

TEST_F(Derived, SearchesFindBothEndsOfARunOfAnyLength) {
  const Tensor wanted = vector_of({-1, 0, 0.5, 1, 2, 9, kNan});
  for (Values sorted; sorted.size() < 9; sorted.push_back(std::floor(std::sqrt(sorted.size())))) {
    Values left;
    Values right;
    for (const double value : values_of(wanted)) {
      const auto count = [&](auto test) {
        return static_cast<double>(std::ranges::count_if(sorted, test));
      };
      left.push_back(count([&](double each) { return std::isnan(value) || each < value; }));
      right.push_back(count([&](double each) { return std::isnan(value) || each <= value; }));
    }
    EXPECT_TRUE(holds(both("searchsorted.Tensor", vector_of(sorted), wanted), left));
    EXPECT_TRUE(holds(both("bucketize.Tensor", wanted, vector_of(sorted), true, true), right));
  }
  EXPECT_THAT(calling("searchsorted.Tensor", sample({2, 3}), sample({3, 3})),
              Fails(OY_INVALID_ARGUMENT, "[2, 3]", "only in its last size"));
}

TEST_F(Derived, IsinPromotesAndNeverFindsNan) {
  const Tensor set = vector_of({kNan, 3, 1.5, 1});
  EXPECT_TRUE(holds(both("isin.Tensor_Tensor", int64s_of({1, 2, 3}), set), {1, 0, 1}));
  EXPECT_TRUE(holds(both("isin.Tensor_Tensor", set, set, false, true), {1, 0, 0, 0}));
}

TEST_F(Derived, HistogramsCountOnlyWhatIsInTheirRange) {
  const Tensor x = vector_of({0, 1, 1, 3, 4, -1, kNan});
  EXPECT_TRUE(holds(both("histc", x, 4, 0, 3), {1, 2, 0, 1}));
  EXPECT_TRUE(holds(both("histc", vector_of({2, 4, 3.5}), 2), {1, 2}));
  EXPECT_TRUE(holds(aten("bincount", int64s_of({3, 1, 3}), None, 5), {0, 1, 0, 2, 0}));
  EXPECT_THAT([&] { aten("bincount", int64s_of({3, -1})); }, Fails(OY_OUT_OF_RANGE, "-1"));
  EXPECT_THAT([&] { aten("bincount", meta_twin(int64s_of({3}))); },
              Fails(OY_DATA_DEPENDENT, "no data"));
}

TEST_F(Derived, RunningExtremesTakeTheLastOfEqualOnesAndKeepNan) {
  const Tensor x = tensor_of({2, 4}, {1, 3, 3, 2, 5, kNan, 7, 0});
  const auto [largest, places] = aten<Pair>("cummax", x, 1);
  EXPECT_TRUE(holds(largest, {1, 3, 3, 3, 5, kNan, kNan, kNan}));
  EXPECT_TRUE(holds(places, {0, 1, 2, 2, 0, 1, 1, 1}));
  EXPECT_TRUE(holds(std::get<0>(aten<Pair>("cummin", x, 0)), {1, 3, 3, 2, 1, kNan, 3, 0}));
}

TEST_F(Derived, GroupedProductsCheckWhereTheGroupsEnd) {
  const Tensor rows = tensor_of({4, 1}, {1, 2, 3, 4});
  const Tensor experts = tensor_of({3, 1, 1}, {10, 20, 30});
  EXPECT_TRUE(holds(both("_grouped_mm", rows, experts, int64s_of({1, 1, 3})), {10, 60, 90, 0}));
  EXPECT_TRUE(holds(both("_grouped_mm", experts, aten("t", rows), int64s_of({1, 2, 4})),
                    {10, 40, 90, 120}));
  EXPECT_TRUE(holds(both("_grouped_mm", aten("t", rows), rows, int64s_of({1, 4})), {1, 29}));
  EXPECT_THAT([&] { aten("_grouped_mm", rows, experts, int64s_of({1, 2, 5})); },
              Fails(OY_INVALID_ARGUMENT, "do not lie within"));
  EXPECT_THAT([&] { aten("_grouped_mm", rows, experts, int64s_of({2, 1, 4})); },
              Fails(OY_INVALID_ARGUMENT, "falls from 2 to 1"));
}

TEST_F(Derived, ATriangularSolutionReadsOneTriangle) {
  const Tensor a = tensor_of({2, 2}, {2, 1, 3, 4});
  const Tensor b = tensor_of({2, 1}, {4, 8});
  EXPECT_TRUE(holds(both("linalg_solve_triangular", a, b, true), {1, 2}));
  EXPECT_TRUE(holds(both("linalg_solve_triangular", a, b, false, true, true), {4, -4}));
  EXPECT_TRUE(holds(both("linalg_solve_triangular", a, aten("t", b), true, false), {2, 1.5}));
}

TEST_F(Derived, ARecurrentLayerSweepsBothWays) {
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

TEST_F(Derived, FunctionsAreRightWhereTheirFormulasAreNot) {
  EXPECT_TRUE(holds(both("sinc", vector_of({0, 0.5})), {1, 2 / std::numbers::pi}, kClose));
  EXPECT_TRUE(holds(both("xlogy.Tensor", vector_of({0, 0, 2}), vector_of({0, kNan, 2})),
                    {0, kNan, std::log(4)}, kClose));
  EXPECT_TRUE(holds(both("logaddexp", vector_of({-kInf, 1000}), vector_of({-kInf, 1000})),
                    {-kInf, 1000 + std::numbers::ln2}, kClose));
  EXPECT_TRUE(holds(both("copysign.Scalar", int64s_of({2, -3}), -0.0), {-2, -3}));
  EXPECT_TRUE(holds(both("softshrink", vector_of({-2, 0.25, kNan})), {-1.5, 0, kNan}));
  EXPECT_TRUE(
      holds(both("isclose", vector_of({kInf, 1, 1}), vector_of({kInf, kInf, 1})), {1, 0, 1}));
}

TEST_F(Derived, PartsAreReplacedInACopy) {
  const Tensor x = tensor_of({2, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(holds(both("diagonal_scatter", x, vector_of({8, 9})), {8, 2, 3, 9}));
  EXPECT_TRUE(holds(both("as_strided_scatter", aten("t", x), vector_of({9}), Ints{1}, Ints{1}, 1),
                    {1, 3, 9, 4}));
  EXPECT_TRUE(
      holds(both("scatter.value_reduce", x, 0, tensor_of({2, 1}, {1, 1}, Int64), 2, "multiply"),
            {1, 2, 12, 4}));
  EXPECT_TRUE(holds(x, {1, 2, 3, 4}));
  EXPECT_TRUE(holds(aten("narrow.Tensor", x, 1, tensor_of({}, {1}, Int64), 1), {2, 4}));
  EXPECT_EQ(layout_of(aten("empty_permuted", Ints{2, 3, 4}, Ints{2, 0, 1})),
            "float32 [2, 3, 4] [3, 1, 6]");
}

TEST_F(Derived, DropoutsKeepChannelsWholeOrKeepTheMoments) {
  const Values dropped =
      values_of(aten("feature_dropout", aten("ones", Ints{1, 99, 2}), 0.5, true));
  for (size_t i = 0; i < dropped.size(); i += 2) EXPECT_EQ(dropped[i], dropped[i + 1]);
  EXPECT_THAT(dropped, testing::AllOf(testing::Contains(0), testing::Contains(2)));
  const Tensor noise = aten("alpha_dropout", aten("randn", Ints{100000}), 0.3, true);
  EXPECT_TRUE(holds(aten("mean", noise), {0}, 0, 0.03));
  EXPECT_TRUE(holds(aten("var", noise), {1}, 0, 0.03));
}

TEST_F(Derived, RandomVariantsSaySo) {
  for (const char* name : {"dropout_", "feature_dropout_", "rand.out", "native_dropout.out"}) {
    EXPECT_STREQ(*runtime.op(std::string("aten::") + name).schema().tags,
                 "nondeterministic_seeded");
  }
}

TEST_F(Derived, AFactoryTakesItsDTypeAndDeviceFromOut) {
  const Tensor out = runtime.empty({0}, Int16);
  aten("arange.start_out", 1, 7, 2, out);
  EXPECT_TRUE(holds(out, {1, 3, 5}));
  EXPECT_TRUE(holds(aten("randint.low_out", 4, 5, Ints{2}, out), {4, 4}));
  EXPECT_EQ(layout_of(aten("eye.out", 2, meta_twin(out))), "int16 [2, 2] [2, 1]");
}

TEST_F(Derived, BytesAreInterpolatedWithRoundingAndClamping) {
  const Tensor edge = tensor_of({1, 1, 1, 2}, {0, 255}, UInt8);
  EXPECT_TRUE(holds(both("upsample_bilinear2d", edge, Ints{1, 4}, false), {0, 64, 191, 255}));
  EXPECT_TRUE(holds(both("upsample_bicubic2d", edge, Ints{1, 4}, false), {0, 58, 197, 255}));
}

}  // namespace
}  // namespace opyard::test
