// In-place and out= variants.
#include <opyard/abstract.hpp>
#include <opyard/autograd.hpp>

#include "tests/plugins/fixture.hpp"

namespace opyard::test {
namespace {

using enum DType;

class Variants : public Operators {
 protected:
  // From now on, `copies` counts the results that were not computed where they belong.
  void count_copies() {
    const auto counting = [this](const Call& call, oy_value* /*results*/) {
      ++copies;
      return call.host()->declined;
    };
    library.impl("aten::copy_", key::CPU, counting);
  }

  int copies = 0;
  ScopedLibrary library = runtime.library();
};

TEST_F(Variants, InPlaceWritesAndReturnsItsArgumentInAnyLayout) {
  for (const DType dtype : {Float32, Float16, Int16}) {
    for (const Tensor& x : layouts_of({90, 800}, dtype)) {
      const Tensor row = sample({800}, dtype, 2);
      const Values expected = values_of(aten("maximum", aten("add.Tensor", x, row, 2), row));
      const std::string layout = layout_of(x);
      EXPECT_EQ(both("add_.Tensor", x, row, 2).get(), x.get());
      both("clamp_min_.Tensor", x, row);
      EXPECT_EQ(layout_of(x), layout);
      EXPECT_TRUE(holds(x, expected));
    }
  }
}

TEST_F(Variants, CpuComputesStraightIntoTheDestination) {
  const Tensor x = tensor_of({2, 2}, {1, -2, 3, -4});
  const Tensor out = sample({2, 2});
  count_copies();
  aten("relu_", x);
  aten("add_.Tensor", x, x);
  aten("multiply_.Scalar", aten("t", x), 0.5);
  EXPECT_TRUE(holds(x, {1, 0, 3, 0}));
  EXPECT_TRUE(holds(aten("neg.out", x, out), {-1, 0, -3, 0}));
  EXPECT_TRUE(holds(aten("mm.out", x, x, out), {1, 0, 3, 0}));
  EXPECT_EQ(copies, 0);

  // A product reads each element more than once.
  EXPECT_TRUE(holds(aten("mm.out", out, tensor_of({2, 2}, {2, 1, 1, 2}), out), {2, 1, 6, 3}));
  EXPECT_EQ(copies, 1);
}

TEST_F(Variants, AVendorsFunctionalKernelServesThem) {
  library.impl("aten::mul.Tensor", key::CPU,
               [](const Tensor& /*a*/, const Tensor& /*b*/) { return vector_of({41, 42}); });
  const Tensor x = sample({2});
  EXPECT_TRUE(holds(aten("mul_.Scalar", x, 2), {41, 42}));
  EXPECT_TRUE(holds(aten("mul.out", x, x, sample({2})), {41, 42}));
}

TEST_F(Variants, AVendorsKernelMayComputeStraightIntoTheDestination) {
  library.impl("aten::neg", key::CPU, [](const Call& call, const Tensor& x) {
    const Tensor result = call.prepare_results_into(OY_DESTINATION_POINTWISE).value();
    std::ranges::transform(x.values<float>(), result.mutable_values<float>().begin(),
                           [](float each) { return 10 - each; });
    return result;
  });
  const Tensor x = vector_of({1, 2});
  count_copies();
  EXPECT_TRUE(holds(aten("neg.out", x, sample({2})), {9, 8}));
  EXPECT_TRUE(holds(aten("neg", x), {9, 8}));
  aten("negative_", x);
  EXPECT_TRUE(holds(x, {9, 8}));
  EXPECT_EQ(copies, 0);

  const Tensor column = aten("select.int", sample({2, 2}), 1, 0);
  EXPECT_TRUE(holds(aten("neg.out", x, column), {1, 2}));
  EXPECT_EQ(copies, 1);
}

TEST_F(Variants, AnAlwaysOnLayerSeesTheInputsOfAFunctionalCallUnchanged) {
  library.add_layer("Check", OY_LAYER_ALWAYS_ON);
  Values input_afterwards;
  library.impl("aten::neg", "Check", [&](const Call& call, const Tensor& x) {
    Tensor result = call.redispatch();
    input_afterwards = values_of(x);
    return result;
  });
  EXPECT_TRUE(holds(aten("neg_", vector_of({1, 2})), {-1, -2}));
  EXPECT_EQ(input_afterwards, (Values{1, 2}));
}

TEST_F(Variants, AVendorsInnerCallsLeaveTheDestinationAlone) {
  library.impl("aten::abs", key::CPU,
               [this](const Tensor& x) { return aten("maximum", aten("neg", x), x); });
  EXPECT_TRUE(holds(aten("abs_", vector_of({-1, 2})), {1, 2}));
}

TEST_F(Variants, ResultsAreCastWithinTheirKindOrUpwards) {
  const Tensor whole = vector_of({100, 2}, Int8);
  EXPECT_TRUE(holds(both("add_.Tensor", whole, vector_of({100, 1}, Int64)), {-56, 3}));
  EXPECT_TRUE(holds(both("gt_.Scalar", vector_of({1, 3}), 2), {0, 1}));
  EXPECT_TRUE(holds(both("add.out", whole, whole, 2, sample({2}, Float64)), {88, 9}));
  EXPECT_THAT(calling("div_.Scalar", whole, 2),
              Fails(OY_TYPE_MISMATCH, "float32", "'self'", "int8"));
  EXPECT_THAT(calling("neg.out", whole, sample({2})), Fails(OY_TYPE_MISMATCH, "'out' must be too"));
  EXPECT_TRUE(holds(whole, {-56, 3}));
}

TEST_F(Variants, OnlyOutIsResized) {
  const Tensor x = aten("t", sample({3, 2}));
  const Tensor out = sample({0});
  EXPECT_EQ(both("atan2.out", x, x, out).get(), out.get());
  EXPECT_EQ(layout_of(out), "float32 [2, 3] [1, 2]");
  EXPECT_TRUE(holds(out, Values(6, M_PI / 4), 1e-6));

  const Tensor row = sample({3});
  EXPECT_THAT(calling("add_.Tensor", row, x),
              Fails(OY_INVALID_ARGUMENT, "[2, 3]", "'self' has [3]"));
  EXPECT_THAT([&] { aten("mul.out", row, x, row); },
              Fails(OY_INVALID_ARGUMENT, "cannot be resized"));
  EXPECT_THAT([&] { aten("neg.out", row, meta_twin(row)); }, Fails(OY_INVALID_ARGUMENT, "on meta"));
}

TEST_F(Variants, AResizeLeavesNoViewAndNoLenderBehind) {
  const Tensor x = vector_of({1, 2, 3});
  const Tensor base = vector_of({0, 0, 0, 0});
  EXPECT_THAT([&] { aten("neg.out", x, base.as_strided({2}, {}, 2)); },
              Fails(OY_INVALID_ARGUMENT, "cannot grow", "views"));
  aten("neg.out", x, base.as_strided({0}, {}, 1));
  EXPECT_TRUE(holds(base, {0, -1, -2, -3}));
  EXPECT_EQ(aten("resize_", base, Ints{100}).numel(), 100);

  float lent = 7;
  const oy_memory memory{sizeof memory, &lent, sizeof lent};
  const oy_tensor_spec spec = Tensor::describe({}, DType::Float32);
  oy_tensor* wrapped = nullptr;
  check(runtime.host()->tensor_wrap(&spec, &memory, &wrapped));
  const Tensor out = Tensor::adopt(wrapped);
  EXPECT_THAT([&] { aten("neg.out", x, out); }, Fails(OY_INVALID_ARGUMENT, "borrowed"));
}

TEST_F(Variants, OverlapIsRefusedOrHarmless) {
  const Tensor x = tensor_of({2, 2}, {1, 2, 3, 4});
  const Tensor repeated = x.as_strided({2, 2}, {0, 1}, 0);
  for (const Tensor& other : {aten("t", x), aten("select.int", x, 0, 0)}) {
    EXPECT_THAT([&] { aten("add_.Tensor", x, other); },
                Fails(OY_INVALID_ARGUMENT, "overlaps 'other'"));
  }
  EXPECT_THAT(calling("neg_", repeated), Fails(OY_INVALID_ARGUMENT, "share one place"));
  EXPECT_TRUE(holds(aten("add_.Tensor", x, repeated), {2, 4, 4, 6}));
  aten("sub_.Tensor", aten("select.int", x, 1, 1), aten("select.int", x, 1, 0));
  EXPECT_TRUE(holds(x, {2, 2, 4, 2}));
}

TEST_F(Variants, ServeEveryFamily) {
  const Tensor x = tensor_of({2, 2}, {1, 2, 3, 4}, Int32);
  EXPECT_TRUE(holds(both("cumsum_", x, 1), {1, 3, 3, 7}));
  EXPECT_TRUE(holds(both("tril_", x), {1, 0, 3, 7}));
  EXPECT_TRUE(
      holds(both("scatter_.value", x, 1, tensor_of({2, 1}, {1, 0}, Int64), 9), {1, 9, 9, 7}));
  const std::vector<std::optional<Tensor>> last_row = {int64s_of({1})};
  EXPECT_TRUE(holds(aten("index_put_", x, last_row, vector_of({5, 6}, Int32)), {1, 9, 5, 6}));
  EXPECT_TRUE(holds(both("dropout_", vector_of({1, 2}), 0.5, false), {1, 2}));
  EXPECT_TRUE(holds(both("dropout_", vector_of({1, 2}), 1.0, true), {0, 0}));

  const Tensor values = sample({2}, Int32);
  const Tensor places = sample({0}, Int64);
  aten<std::tuple<Tensor, Tensor>>("max.dim_max", x, 0, false, values, places);
  EXPECT_TRUE(holds(values, {5, 9}));
  EXPECT_TRUE(holds(places, {1, 0}));
}

TEST_F(Variants, TakeSymbolicSizes) {
  const FakeMode mode(runtime);
  const SymInt n = mode.symbol("n");
  const Tensor x = mode.empty({n, SymInt(4)}, Float32);
  EXPECT_EQ(aten("add_.Tensor", x, mode.empty({4}, Float32)).get(), x.get());
  const Tensor out = mode.empty({0}, Bool);
  aten("lt.Scalar_out", x, 0, out);
  EXPECT_EQ(to_string(out.sym_sizes()), "[n, 4]");
}

TEST_F(Variants, GradientsFlowThroughWritesToIntermediateResults) {
  const Tensor x = require_grad(vector_of({-3, 1, 2}));
  const Tensor w = require_grad(vector_of({2, 5, -1}));
  const Tensor y = aten("add.Scalar", x, 1);
  aten("mul_.Tensor", y, w);
  aten("add_.Tensor", y, x);
  aten("relu_", y);
  aten("mul_.Tensor", y, y);
  EXPECT_TRUE(holds(y, {0, 121, 0}));
  backward(aten("sum", y));
  EXPECT_TRUE(holds(grad_of(x), {0, 132, 0}));
  EXPECT_TRUE(holds(grad_of(w), {0, 44, 0}));
}

TEST_F(Variants, AGradientThatWouldBeWrongIsAnError) {
  const Tensor x = require_grad(vector_of({1, 2}));
  EXPECT_THAT([&] { aten("add_.Scalar", x, 1); }, Fails(OY_GRADIENT_FAILED, "leaf"));
  EXPECT_THAT([&] { aten("neg.out", x, sample({2})); }, Fails(OY_GRADIENT_FAILED, "aten::neg"));
  const Tensor saved = aten("exp", x);
  aten("neg_", saved);
  EXPECT_THAT([&] { backward(aten("sum", saved)); }, Fails(OY_GRADIENT_FAILED, "changed in place"));

  const NoGrad updating(runtime);
  EXPECT_TRUE(holds(aten("sub_.Scalar", x, 1), {0, 1}));
  EXPECT_TRUE(x.requires_grad());
}

}  // namespace
}  // namespace opyard::test
