// Reshapes, splits, joins, padding and the assertions about shapes.
#include <opyard/abstract.hpp>
#include <opyard/autograd.hpp>

#include "tests/plugins/aten/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;
using testing::ElementsAre;

class Shapes : public AtenOperators {
 protected:
  // The shapes of all pieces, and their elements, one piece after the other.
  template <class... Args>
  std::pair<std::string, Values> pieces(const std::string& name, const Args&... args) const {
    std::pair<std::string, Values> all;
    for (const Tensor& piece : aten<Tensors>(name, args...)) {
      all.first += to_string(piece.sizes());
      for (const double value : values_of(piece)) all.second.push_back(value);
    }
    return all;
  }
};

TEST_F(Shapes, ReshapesAreViews) {
  const Tensor cube = counting({2, 3, 4});
  EXPECT_EQ(layout_of(both("flatten.using_ints", cube, 1)), "float32 [2, 12] [12, 1]");
  EXPECT_EQ(layout_of(both("unflatten.int", cube, -1, Ints{-1, 2})),
            "float32 [2, 3, 2, 2] [12, 4, 2, 1]");
  EXPECT_EQ(layout_of(both("movedim.int", cube, 0, -1)), "float32 [3, 4, 2] [4, 1, 12]");
  EXPECT_EQ(layout_of(both("numpy_T", cube)), "float32 [4, 3, 2] [1, 4, 12]");
  EXPECT_EQ(layout_of(both("mT", cube)), "float32 [2, 4, 3] [12, 1, 4]");
  EXPECT_EQ(layout_of(both("view.dtype", cube, Float64)), "float64 [2, 3, 2] [6, 2, 1]");
  EXPECT_TRUE(holds(both("view.dtype", vector_of({1}), Int16), {0, 0x3F80}));
  EXPECT_TRUE(holds(both("narrow", x, 1, -2, 2), {1, 2, 4, 5}));
  EXPECT_TRUE(holds(both("diagonal", x, 1), {1, 5}));
  EXPECT_TRUE(holds(both("diagonal", x, INT64_MIN), {}));
  EXPECT_TRUE(holds(both("unfold", counting({5}), 0, 3, 2), {0, 1, 2, 2, 3, 4}));
  EXPECT_THAT(calling("unflatten.int", cube, 1, Ints{2, 2}),
              Fails(OY_INVALID_ARGUMENT, "3 elements"));
  EXPECT_THAT(calling("narrow", x, 1, 2, 2), Fails(OY_INVALID_ARGUMENT, "2 elements from 2"));
  EXPECT_THAT(calling("unfold", x, 1, 4, 1), Fails(OY_INVALID_ARGUMENT, "window of 4"));
  EXPECT_THAT(calling("view.dtype", x, Float64), Fails(OY_INVALID_ARGUMENT, "no float64 view"));
}

TEST_F(Shapes, SomeOperatorsChangeTheTensorItself) {
  aten("unsqueeze_", aten("t_", x), 0);
  EXPECT_EQ(sizes_of(x), (Ints{1, 3, 2}));
  EXPECT_TRUE(holds(x, {0, 3, 1, 4, 2, 5}));
  aten("resize_", x, Ints{4, 3});
  EXPECT_TRUE(holds(aten("narrow", x, 0, 0, 2), count_to(6)));
  EXPECT_THAT(running("detach_", aten("neg", require_grad(x))), Fails(OY_NOT_IMPLEMENTED, "neg"));
  EXPECT_FALSE(aten("detach_", x).requires_grad());
}

TEST_F(Shapes, SplitsCutIntoViews) {
  using testing::ElementsAre;
  using testing::Pair;
  const Tensor line = counting({5});
  EXPECT_THAT(pieces("split.Tensor", line, 2), Pair("[2][2][1]", count_to(5)));
  EXPECT_THAT(pieces("split_with_sizes", line, Ints{4, 0, 1}), Pair("[4][0][1]", count_to(5)));
  EXPECT_THAT(pieces("chunk", line, 4), Pair("[2][2][1]", count_to(5)));
  EXPECT_THAT(pieces("tensor_split.sections", line, 4), Pair("[2][1][1][1]", count_to(5)));
  EXPECT_THAT(pieces("unbind.int", x, 1), Pair("[2][2][2]", ElementsAre(0, 3, 1, 4, 2, 5)));
  EXPECT_THAT(pieces("meshgrid.indexing", Tensors{counting({2}), vector_of({7})}, "xy"),
              Pair("[1, 2][1, 2]", ElementsAre(0, 1, 7, 7)));
  EXPECT_THAT(pieces("broadcast_tensors", Tensors{counting({2}), counting({1, 1})}),
              Pair("[1, 2][1, 2]", ElementsAre(0, 1, 0, 0)));
  EXPECT_THAT(running<Tensors>("split_with_sizes", line, Ints{4, 2}),
              Fails(OY_INVALID_ARGUMENT, "add up to 6"));
  EXPECT_THAT(running<Tensors>("chunk", sample({0}), int64_t{1} << 40U),
              Fails(OY_LIMIT_EXCEEDED, "limit"));
}

TEST_F(Shapes, CatJoinsAnyLayoutsAlongAnyDimension) {
  const Tensor wide = tensor_of({2, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(holds(aten("cat", Tensors{wide, aten("t", wide)}), {1, 2, 3, 4, 1, 3, 2, 4}));
  const Tensor joined = aten("cat", Tensors{wide, sample({2, 0}), tensor_of({2, 1}, {5, 6})}, -1);
  EXPECT_EQ(layout_of(joined), "float32 [2, 3] [3, 1]");
  EXPECT_TRUE(holds(joined, {1, 2, 5, 3, 4, 6}));
}

TEST_F(Shapes, CatPromotesAndLeavesOutEmptyVectors) {
  const Tensors pieces = {sample({0}, Float64), tensor_of({1, 2}, {7, 8}, Int8)};
  EXPECT_EQ(layout_of(aten("cat", pieces, 1)), "float64 [1, 2] [2, 1]");
  EXPECT_TRUE(holds(aten("cat", pieces, 1), {7, 8}));
  EXPECT_EQ(layout_of(aten("cat", Tensors{meta_twin(pieces[0]), meta_twin(pieces[1])}, 1)),
            "float64 [1, 2] [2, 1]");
}

TEST_F(Shapes, CatNamesThePieceThatDoesNotFit) {
  const Tensor x = sample({2, 3});
  const auto joining = [&](const Tensors& pieces) { return [=, this] { aten("cat", pieces); }; };
  EXPECT_THAT(joining({}), Fails(OY_INVALID_ARGUMENT, "is empty"));
  EXPECT_THAT(joining({x, sample({})}), Fails(OY_INVALID_ARGUMENT, "tensor 1 has no dimension"));
  EXPECT_THAT(joining({x, x, sample({2, 4})}),
              Fails(OY_INVALID_ARGUMENT, "tensor 2 has shape [2, 4]", "[2, 3]"));
  EXPECT_THAT(joining({x, meta_twin(x)}), Fails(OY_INVALID_ARGUMENT, "tensor 1 is on meta"));
}

TEST_F(Shapes, RearrangementsCopy) {
  EXPECT_TRUE(holds(aten("stack", Tensors{counting({2}), vector_of({7, 8})}, 1), {0, 7, 1, 8}));
  EXPECT_TRUE(holds(both("tile", counting({2, 1}), Ints{2}), {0, 0, 1, 1}));
  EXPECT_TRUE(holds(both("repeat", counting({2}), Ints{2, 1}), {0, 1, 0, 1}));
  EXPECT_TRUE(holds(both("repeat_interleave.self_int", counting({2}), 2), {0, 0, 1, 1}));
  EXPECT_TRUE(holds(both("repeat_interleave.self_Tensor", x, int64s_of({2, 0, 1}), 1, 3),
                    {0, 0, 2, 3, 3, 5}));
  EXPECT_TRUE(holds(both("roll", x, Ints{1, -1}, Ints{0, 1}), {4, 5, 3, 1, 2, 0}));
  EXPECT_TRUE(holds(both("flip", x, Ints{0, 1}), {5, 4, 3, 2, 1, 0}));
  EXPECT_TRUE(holds(both("tril", x, 1), {0, 1, 0, 3, 4, 5}));
  EXPECT_TRUE(holds(both("triu", x, 1), {0, 1, 2, 0, 0, 5}));
  EXPECT_TRUE(holds(both("tril", x, INT64_MAX), count_to(6)));
  const Tensor image = both("pixel_shuffle", counting({4, 1, 2}), 2);
  EXPECT_TRUE(holds(image, {0, 2, 1, 3, 4, 6, 5, 7}));
  EXPECT_TRUE(holds(both("pixel_unshuffle", image, 2), count_to(8)));
  EXPECT_TRUE(holds(both("select_scatter", x, vector_of({8, 9}), 1, 1), {0, 8, 2, 3, 9, 5}));
  EXPECT_TRUE(
      holds(both("slice_scatter", counting({3}), vector_of({8, 9}), 0, None, None, 2), {8, 1, 9}));
  EXPECT_TRUE(holds(both("copy", x, int64s_of({7, 8, 9})), {7, 8, 9, 7, 8, 9}));
  EXPECT_TRUE(holds(both("fill.Tensor", x, tensor_of({}, {4})), Values(6, 4)));
  EXPECT_TRUE(holds(x, count_to(6)));
  EXPECT_THAT(running("repeat_interleave.Tensor", int64s_of({1, -1})),
              Fails(OY_INVALID_ARGUMENT, "holds -1"));
  EXPECT_THAT(running("repeat_interleave.Tensor", int64s_of({1, 2}), 2),
              Fails(OY_INVALID_ARGUMENT, "add up to 3"));
}

TEST_F(Shapes, PadsInEachMode) {
  const Tensor line = counting({1, 4});
  EXPECT_TRUE(holds(both("pad", line, Ints{2, -1}, "constant", 9.0), {9, 9, 0, 1, 2}));
  EXPECT_TRUE(holds(both("pad", line, Ints{2, 1}, "reflect"), {2, 1, 0, 1, 2, 3, 2}));
  EXPECT_TRUE(holds(both("pad", line, Ints{-1, 2}, "replicate"), {1, 2, 3, 3, 3}));
  EXPECT_TRUE(holds(both("pad", line, Ints{2, 1}, "circular"), {2, 3, 0, 1, 2, 3, 0}));
  EXPECT_TRUE(holds(both("reflection_pad2d", counting({1, 2, 2}), Ints{1, 0, 0, 1}),
                    {1, 0, 1, 3, 2, 3, 1, 0, 1}));
  EXPECT_THAT(calling("pad", line, Ints{4, 0}, "reflect"), Fails(OY_INVALID_ARGUMENT, "shorter"));
  EXPECT_THAT(calling("pad", line, Ints{-3, -2}), Fails(OY_INVALID_ARGUMENT, "takes 5 elements"));
  EXPECT_THAT(calling("pad", line, Ints{INT64_MAX, 1}), Fails(OY_LIMIT_EXCEEDED, "64 bits"));
}

TEST_F(Shapes, AssertionsSayWhatFailed) {
  EXPECT_EQ(aten<int64_t>("sym_size.int", x, -1), 3);
  EXPECT_EQ(aten<int64_t>("sym_stride.int", x, 0), 3);
  EXPECT_FALSE(aten<bool>("sym_is_contiguous", aten("t", x)));
  aten<void>("_assert_tensor_metadata", meta_twin(x), Ints{2, 3}, Ints{3, 1}, Float32,
             Device::cpu());
  EXPECT_THAT(running<void>("_assert_tensor_metadata", x, None, None, Int8),
              Fails(OY_TYPE_MISMATCH, "float32", "expects int8"));
  aten<void>("_assert_async", vector_of({0.5}));
  EXPECT_THAT(running<void>("_assert_async.msg", vector_of({0}), "no luck"),
              Fails(OY_INVALID_ARGUMENT, "no luck"));
  EXPECT_THAT(running<void>("_assert_scalar", false, "u0 >= 2"),
              Fails(OY_INVALID_ARGUMENT, "u0 >= 2"));
  EXPECT_THAT(running<void>("sym_constrain_range_for_size", -1),
              Fails(OY_INVALID_ARGUMENT, "minimum of 0"));
}

TEST_F(Shapes, SizesMayBeSymbols) {
  const FakeMode mode(runtime);
  const SymInt n = mode.symbol("n", 2);
  const Tensor fake = mode.empty({n, 6}, Float32);
  const Tensor ids = mode.empty({n}, Int64);
  const auto shape = [](const Tensor& tensor) { return to_string(tensor.sym_sizes()); };
  EXPECT_EQ(aten<SymInt>("sym_size.int", fake, 0), n);
  EXPECT_EQ(shape(aten("flatten.using_ints", fake)), "[6*n]");
  EXPECT_EQ(shape(aten("embedding", x, ids)), "[n, 3]");
  EXPECT_EQ(shape(aten("index.Tensor", fake, Indices{None, ids})), "[n, n]");
  EXPECT_EQ(shape(aten("index.Tensor", fake, Indices{mode.empty({n}, Bool)})), "[u0, 6]");
  EXPECT_EQ(shape(aten("masked_select", fake, mode.empty({6}, Bool))), "[u1]");
  EXPECT_EQ(shape(aten("index_put", fake, Indices{mode.empty({n}, Bool)}, fake)), "[n, 6]");
  EXPECT_EQ(shape(aten("stack", Tensors{fake, fake})), "[2, n, 6]");
  EXPECT_EQ(shape(aten("repeat", fake, Ints{2, 2})), "[2*n, 12]");
  EXPECT_EQ(shape(aten("roll", fake, Ints{1}, Ints{0})), "[n, 6]");
  EXPECT_EQ(shape(aten("pad", fake, Ints{0, 0, 2, -1})), "[n + 1, 6]");
  EXPECT_EQ(shape(aten("narrow", fake, 0, 1, n - 1)), "[n - 1, 6]");
  EXPECT_EQ(shape(aten("tril", fake, n)), "[n, 6]");
  EXPECT_EQ(shape(aten("eye", n)), "[n, n]");
  EXPECT_EQ(shape(aten("dropout", fake, 0.5, true)), "[n, 6]");
  EXPECT_EQ(shape(aten<Tensors>("split.Tensor", fake, 4, 1).at(1)), "[n, 2]");
  EXPECT_EQ(shape(aten<Tensors>("chunk", mode.empty({2 * n}, Bool), 2).at(1)), "[n]");
  EXPECT_THAT(running<Tensors>("unbind.int", fake), Fails(OY_DATA_DEPENDENT, "n"));
  EXPECT_THAT(running("index.Tensor", meta_twin(x), Indices{meta_twin(sample({2}, Bool))}),
              Fails(OY_DATA_DEPENDENT, "mask"));
}

// These are all linear, so element i of the gradient is what the ith unit tensor adds to the loss.
TEST_F(Shapes, GradientsGoBackToWhereTheElementsCameFrom) {
  using Function = std::function<Tensor(const Tensor&)>;
  const auto with = [this](const char* name,
                           const auto&... rest) -> std::pair<std::string, Function> {
    return {name, [=, this](const Tensor& self) { return aten(name, self, rest...); }};
  };
  const auto second = [this](const char* name,
                             const auto&... rest) -> std::pair<std::string, Function> {
    return {name, [=, this](const Tensor& self) { return aten<Tensors>(name, self, rest...)[1]; }};
  };
  const Tensor index = int64s_of({1, 1, 0});
  for (const auto& [name, function] :
       {with("diagonal", 1), with("unfold", 1, 3, 2), with("flip", Ints{1}), with("tril", 1),
        with("triu", 1), with("constant_pad_nd", Ints{2, -1}), with("roll", Ints{2}, Ints{1}),
        with("repeat", Ints{2, 1, 2}), with("embedding", index), with("index_select", 1, index),
        with("gather", 1, aten("expand", index, Ints{2, 3})),
        with("index.Tensor", Indices{None, index}), with("masked_select", sample({5}, Bool)),
        second("split.Tensor", 2, 1), second("unbind.int", 1)}) {
    const Tensor leaf = require_grad(sample({2, 5}));
    const Tensor result = function(leaf);
    const Tensor weights = sample(sizes_of(result), Float32, 3);
    backward({result}, {.gradients = {weights}});
    Values expected;
    for (const Tensor& unit :
         aten<Tensors>("unbind.int", aten("view", aten("eye", 10), Ints{10, 2, 5}))) {
      expected.push_back(values_of(aten("sum", aten("mul.Tensor", function(unit), weights)))[0]);
    }
    EXPECT_TRUE(holds(grad_of(leaf), expected)) << name;
  }
}

}  // namespace
}  // namespace opyard::test
