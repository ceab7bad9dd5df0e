// Gathers, scatters, masks and embeddings.
#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using Indexing = AtenOperators;

TEST_F(Indexing, GathersInEveryDtype) {
  for (const DType dtype : {UInt8, Float16, Int32, Float64}) {
    const Tensor table = counting({2, 3}, dtype);
    EXPECT_TRUE(
        holds(both("embedding", table, tensor_of({2, 1}, {1, 0}, Int32)), {3, 4, 5, 0, 1, 2}));
    EXPECT_TRUE(holds(both("index_select", table, 1, int64s_of({2, 2})), {2, 2, 5, 5}));
    EXPECT_TRUE(holds(both("gather", table, 1, tensor_of({2, 1}, {2, 0}, Int64)), {2, 3}));
  }
  EXPECT_TRUE(holds(both("one_hot", int64s_of({2, 0}), 3), {0, 0, 1, 1, 0, 0}));
  EXPECT_EQ(sizes_of(aten("one_hot", int64s_of({4}))), (Ints{1, 5}));
}

TEST_F(Indexing, IndexTakesTensorsMasksAndNone) {
  const Tensor cube = counting({2, 3, 2});
  const Tensor ends = int64s_of({-1, 0});
  const Tensor mask = tensor_of({2, 3}, {0, 1, 0, 0, 0, 1}, Bool);
  EXPECT_TRUE(holds(aten("index.Tensor", cube, Indices{None, ends, ends}), {5, 0, 11, 6}));
  EXPECT_TRUE(holds(aten("index.Tensor", cube, Indices{ends, None, ends}), {7, 9, 11, 0, 2, 4}));
  EXPECT_TRUE(holds(aten("index.Tensor", cube, Indices{mask}), {2, 3, 10, 11}));
  EXPECT_TRUE(holds(aten("masked_select", x, mask), {1, 5}));
  EXPECT_TRUE(holds(both("masked_scatter", x, mask, vector_of({7, 8, 9})), {0, 7, 2, 3, 4, 8}));
  EXPECT_TRUE(holds(aten("index_put", x, Indices{mask}, number(9)), {0, 9, 2, 3, 4, 9}));
  EXPECT_TRUE(
      holds(aten("index_put", x, Indices{None, int64s_of({1, 1})}, vector_of({10, 20}), true),
            {0, 31, 2, 3, 34, 5}));
  EXPECT_TRUE(holds(both("index_fill.int_Scalar", x, 1, ends, 7), {7, 1, 7, 7, 4, 7}));
  EXPECT_THAT(running("index.Tensor", cube, Indices{None, mask}),
              Fails(OY_OUT_OF_RANGE, "mask of shape [2, 3]"));
  EXPECT_THAT(running("index.Tensor", x, Indices{ends, ends, ends}),
              Fails(OY_OUT_OF_RANGE, "too many"));
  EXPECT_THAT(running("masked_scatter", x, mask, vector_of({7})),
              Fails(OY_INVALID_ARGUMENT, "only 1"));
}

TEST_F(Indexing, ScattersCombineInOrder) {
  for (const DType dtype : {Int8, BFloat16, Float64}) {
    const Tensor self = vector_of({2, 3, 4}, dtype);
    const Tensor index = int64s_of({0, 0, 2});
    const Tensor src = vector_of({-5, 6, 8}, dtype);
    EXPECT_TRUE(holds(both("scatter.src", self, 0, index, src), {6, 3, 8}));
    EXPECT_TRUE(holds(both("scatter.value", self, 0, index, 9), {9, 3, 9}));
    EXPECT_TRUE(holds(both("index_copy", self, 0, index, src), {6, 3, 8}));
    EXPECT_TRUE(holds(both("index_add", self, 0, index, src, 2), {4, 3, 20}));
    EXPECT_TRUE(holds(both("scatter_add", self, 0, index, src), {3, 3, 12}));
    const auto reduced = [&](const char* how, bool include_self) {
      return both("scatter_reduce.two", self, 0, index, src, how, include_self);
    };
    EXPECT_TRUE(holds(reduced("prod", false), {-30, 3, 8}));
    EXPECT_TRUE(holds(reduced("mean", true), {1, 3, 6}));
    EXPECT_TRUE(holds(reduced("amin", false), {-5, 3, 8}));
    EXPECT_TRUE(holds(reduced("amax", true), {6, 3, 8}));
  }
}

TEST_F(Indexing, ScattersWorkInPlace) {
  const Tensor line = counting({3});
  aten("index_copy_", line, 0, int64s_of({1, 2, 0}), line);
  EXPECT_TRUE(holds(line, {2, 0, 1}));
  aten("index_add_", line, 0, int64s_of({1, 1}), vector_of({3, 4}));
  aten("index_put_", line, Indices{int64s_of({-1})}, vector_of({9}));
  EXPECT_TRUE(holds(aten("dropout_", line, 0.5, false), {2, 7, 9}));
  EXPECT_THAT(running("scatter_.value", line, 0, int64s_of({0, 3}), 5),
              Fails(OY_OUT_OF_RANGE, "index 3"));
  EXPECT_TRUE(holds(line, {2, 7, 9}));
  EXPECT_TRUE(holds(aten("dropout_", line, 1.0, true), {0, 0, 0}));
  const Tensor index = int64s_of({1, 0});
  aten("scatter.src_out", int64s_of({5, 5}), 0, index, int64s_of({7, 8}), index);
  EXPECT_TRUE(holds(index, {8, 7}));
}

TEST_F(Indexing, ThreadsShareLargeGathersAndScatters) {
  constexpr int64_t kRows = 301;
  constexpr int64_t kColumns = 257;
  const Tensor index = aten("to.dtype", sample({kRows, kColumns}), Int64);
  const Values rows = values_of(index);
  for (const Tensor& big : layouts_of({kRows, kColumns}, Float32, 2)) {
    const Values values = values_of(big);
    Values picked;
    Values sums = values;
    for (size_t i = 0; i < rows.size(); ++i) {
      const size_t named = static_cast<size_t>(rows[i]) * kColumns + i % kColumns;
      picked.push_back(values[named]);
      sums[named] += values[i];
    }
    EXPECT_TRUE(holds(both("gather", big, 0, index), picked));
    EXPECT_TRUE(holds(both("scatter_add", big, 0, index, big), sums));
  }
}

TEST_F(Indexing, EveryIndexIsChecked) {
  const Tensor row = sample({1, 3});
  for (const int64_t bad : {int64_t{2}, int64_t{-3}, INT64_MAX, INT64_MIN}) {
    const Tensor index = int64s_of({bad});
    const Tensor matrix = aten("view", index, Ints{1, 1});
    for (const auto& call :
         {running("embedding", x, index), running("index_select", x, 0, index),
          running("gather", x, 0, matrix), running("index.Tensor", x, Indices{index}),
          running("index_put", x, Indices{index}, row), running("index_add", x, 0, index, row),
          running("index_copy", x, 0, index, row), running("scatter.src", x, 0, matrix, row),
          running("one_hot", index, 2),
          running("embedding_dense_backward", row, index, 2, -1, false),
          running<std::tuple<Tensor, Tensor, Tensor, Tensor>>("_embedding_bag", x, index,
                                                              int64s_of({0}))}) {
      EXPECT_THAT(call,
                  Fails(OY_OUT_OF_RANGE, "index " + std::to_string(bad) + " is out of range"));
    }
  }
  EXPECT_THAT(calling("scatter.value", sample({0}), 0, int64s_of({0}), 1),
              Fails(OY_OUT_OF_RANGE, "is empty"));
  EXPECT_THAT(calling("gather", x, 0, vector_of({0})), Fails(OY_TYPE_MISMATCH, "int64 or int32"));
}

TEST_F(Indexing, BagsReduceRunsOfEmbeddings) {
  using Bags = std::tuple<Tensor, Tensor, Tensor, Tensor>;
  const Tensor table = counting({3, 2});
  const Tensor indices = int64s_of({2, 0, 1});
  const auto bags = [&](int64_t mode, const std::optional<Tensor>& scales) {
    return aten<Bags>("embedding_bag", table, indices, int64s_of({0, 2, 2}), false, mode, false,
                      scales);
  };
  EXPECT_TRUE(holds(std::get<0>(bags(0, vector_of({1, 2, 3}))), {4, 7, 0, 0, 6, 9}));
  EXPECT_TRUE(holds(std::get<0>(bags(1, None)), {2, 3, 0, 0, 2, 3}));
  const auto [largest, bag_of, counts, winners] = bags(2, None);
  EXPECT_TRUE(holds(largest, {4, 5, 0, 0, 2, 3}));
  EXPECT_TRUE(holds(bag_of, {0, 0, 2}));
  EXPECT_TRUE(holds(counts, {2, 0, 1}));
  EXPECT_TRUE(holds(winners, {2, 2, 0, 0, 1, 1}));
  EXPECT_THAT(running<Bags>("_embedding_bag", table, indices, int64s_of({0, 4})),
              Fails(OY_INVALID_ARGUMENT, "offset 1 is 4"));
  EXPECT_TRUE(holds(both("embedding_dense_backward", table, int64s_of({1, 0, 1}), 2, 0, true),
                    {0, 0, 2, 3}));
}

TEST_F(Indexing, PlacementsCheckTheirIndices) {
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

TEST_F(Indexing, PartsAreReplacedInACopy) {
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

TEST_F(Indexing, BackwardsPutTheGradientAmongZeros) {
  const Tensor grad = vector_of({1, 2});
  EXPECT_TRUE(holds(both("slice_backward", grad, Ints{5}, 0, 1, INT64_MAX, 2), {0, 1, 0, 2, 0}));
  EXPECT_TRUE(holds(both("select_backward", grad, Ints{2, 3}, 1, -2), {0, 1, 0, 0, 2, 0}));
  EXPECT_THAT(calling("select_backward", grad, Ints{2, 3}, 0, 0),
              Fails(OY_INVALID_ARGUMENT, "[2]", "[3]"));
}

TEST_F(Indexing, NonzeroListsIndicesInRowMajorOrder) {
  for (const Ints& sizes : {Ints{70001}, {30011, 3}, {3, 9001}, {5, 1, 37, 211}}) {
    for (const Tensor& x : layouts_of(sizes, Bool)) {
      Values expected;
      const Values values = values_of(x);
      for (int64_t flat = 0; flat < x.numel(); ++flat) {
        for (int64_t dim = 0, inner = x.numel(); values[flat] != 0 && dim < x.dim(); ++dim) {
          inner /= sizes[dim];
          const int64_t index = flat / inner % sizes[dim];
          expected.push_back(static_cast<double>(index));
        }
      }
      EXPECT_TRUE(holds(aten("nonzero", x), expected));
    }
  }
}

TEST_F(Indexing, NonzeroCountsNanButNotNegativeZero) {
  for (const DType dtype : kFloatDTypes) {
    EXPECT_TRUE(holds(aten("nonzero", vector_of({-0.0, kNan, 0, 0.5}, dtype)), {1, 3}));
  }
  EXPECT_EQ(layout_of(aten("nonzero", sample({}))), "int64 [1, 0] [1, 1]");
  EXPECT_EQ(layout_of(aten("nonzero", sample({3, 0}))), "int64 [0, 2] [1, 0]");
}

TEST_F(Indexing, NonzeroHasNoShapeWithoutData) {
  EXPECT_THAT([&] { aten("nonzero", meta_twin(sample({3}))); },
              Fails(OY_DATA_DEPENDENT, "fake tensor"));
  const ScopedLibrary library = runtime.library();
  library.impl("aten::nonzero", key::CPU,
               [](const Call& call, const Tensor&) { return call.prepare_results().value(); });
  EXPECT_THAT([&] { aten("nonzero", sample({3})); },
              Fails(OY_DATA_DEPENDENT, "allocate for itself", "prepare_results()"));
}

}  // namespace
}  // namespace opyard::test
