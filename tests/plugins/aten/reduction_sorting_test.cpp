// Sorting, searching and counting.
#include <cmath>

#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Sorting = Operators;

TEST_F(Sorting, SortIsStableAndPutsNanOnTop) {
  const Tensor x = vector_of({2, kNan, -kInf, 0, 2, -0.0, -1});
  const auto [values, indices] = aten<Pair>("sort", x);
  EXPECT_TRUE(holds(values, {-kInf, -1, 0, 0, 2, 2, kNan}));
  EXPECT_TRUE(holds(indices, {2, 6, 3, 5, 0, 4, 1}));
  EXPECT_TRUE(holds(both("argsort", x, 0, true), {1, 0, 4, 3, 5, 6, 2}));
  EXPECT_TRUE(holds(both("argsort", int64s_of({INT64_MAX, INT64_MIN, INT64_MAX - 1})), {1, 2, 0}));
}

TEST_F(Sorting, TopkChoosesAlongAnyDimension) {
  const auto [values, indices] = aten<Pair>("topk", two_by_three(Int16), 1, 0, false);
  EXPECT_TRUE(holds(values, {2, 1, 0}));
  EXPECT_TRUE(holds(indices, {1, 0, 1}));
  const Tensor many = aten("arange", 500);
  EXPECT_TRUE(holds(std::get<1>(aten<Pair>("topk", many, 3)), {499, 498, 497}));
  EXPECT_EQ(layout_of(std::get<1>(aten<Pair>("topk", meta_twin(many), 3))), "int64 [3] [1]");
  EXPECT_THAT([&] { aten<Pair>("topk", many, 501); },
              Fails(OY_OUT_OF_RANGE, "'k' is 501, but must be from 0 to 500"));
}

TEST_F(Sorting, AMedianIsTheLowerMiddleOrTheFirstNan) {
  const Tensor x = tensor_of({2, 4}, {4, 1, 3, 2, 0, kNan, kNan, 1});
  const auto [values, places] = aten<Pair>("median.dim", x, 1);
  EXPECT_TRUE(holds(values, {2, kNan}));
  EXPECT_TRUE(holds(places, {3, 1}));
  EXPECT_TRUE(holds(both("nanmean", x, Ints{1}), {2.5, 0.5}));
}

TEST_F(Sorting, SearchesFindBothEndsOfARunOfAnyLength) {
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

TEST_F(Sorting, IsinPromotesAndNeverFindsNan) {
  const Tensor set = vector_of({kNan, 3, 1.5, 1});
  EXPECT_TRUE(holds(both("isin.Tensor_Tensor", int64s_of({1, 2, 3}), set), {1, 0, 1}));
  EXPECT_TRUE(holds(both("isin.Tensor_Tensor", set, set, false, true), {1, 0, 0, 0}));
}

TEST_F(Sorting, HistogramsCountOnlyWhatIsInTheirRange) {
  const Tensor x = vector_of({0, 1, 1, 3, 4, -1, kNan});
  EXPECT_TRUE(holds(both("histc", x, 4, 0, 3), {1, 2, 0, 1}));
  EXPECT_TRUE(holds(both("histc", vector_of({2, 4, 3.5}), 2), {1, 2}));
  EXPECT_TRUE(holds(aten("bincount", int64s_of({3, 1, 3}), None, 5), {0, 1, 0, 2, 0}));
  EXPECT_THAT([&] { aten("bincount", int64s_of({3, -1})); }, Fails(OY_OUT_OF_RANGE, "-1"));
  EXPECT_THAT([&] { aten("bincount", meta_twin(int64s_of({3}))); },
              Fails(OY_DATA_DEPENDENT, "no data"));
}

}  // namespace
}  // namespace opyard::test
