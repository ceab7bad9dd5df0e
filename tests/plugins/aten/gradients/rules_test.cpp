// What finite differences cannot show: what is saved, what is refused, and who computes.
#include <opyard/abstract.hpp>

#include "tests/plugins/aten/gradients/cases.hpp"

namespace opyard::test {
namespace {

class Gradients : public Operators {
 protected:
  static Tensor leaf(const Ints& sizes, DType dtype = DType::Float32, uint32_t seed = 1) {
    return require_grad(sample(sizes, dtype, seed));
  }
  void overwrite(const Tensor& tensor) const {
    const NoGrad no_grad(runtime);
    aten("fill_.Scalar", tensor, 100);
  }
  Tensor total(const Tensor& tensor) const { return aten("sum", tensor); }
};

TEST_F(Gradients, OnlyWhatANeededGradientReadsIsSaved) {
  for (const std::string op : {"mul.Tensor", "div.Tensor", "mm", "bmm"}) {
    SCOPED_TRACE(op);
    const Ints sizes = op == "bmm" ? Ints{1, 1, 1} : Ints{1, 1};
    const Tensor x = leaf(sizes);
    const Tensor constant = tensor_of(sizes, {4});
    const Tensor loss = total(aten(op, x, constant));
    overwrite(x);
    backward(loss, {.retain_graph = true});
    EXPECT_TRUE(holds(grad_of(x), {op == "div.Tensor" ? 0.25 : 4}));
    overwrite(constant);
    EXPECT_THAT([&] { backward(loss); }, Fails(OY_GRADIENT_FAILED, "changed in place"));
  }
}

TEST_F(Gradients, SumsAndViewsSaveNoTensor) {
  const Tensor x = leaf({2, 2});
  const Tensor row = aten("select.int", aten("view", aten("add.Tensor", x, x), Ints{2, 2}), 0, 1);
  const Tensor loss = total(aten("cat", Tensors{row, row}));
  overwrite(x);
  overwrite(row);
  backward(loss);
  backward(loss);
  EXPECT_TRUE(holds(grad_of(x), {0, 0, 8, 8}));
}

TEST_F(Gradients, IntegersAndNumbersTakePartAsConstants) {
  const Tensor x = require_grad(vector_of({2, 4}));
  backward(total(aten("mul.Tensor", aten("div.Tensor", int64s_of({4, 8}), x), number(3))));
  EXPECT_TRUE(holds(grad_of(x), {-3, -1.5}));
  EXPECT_EQ(grad_of(x).dtype(), DType::Float32);
}

TEST_F(Gradients, ResultsThatHaveNoGradientDoNotRequireOne) {
  const Tensor x = leaf({1});
  for (const char* op : {"detach", "empty_like", "nonzero", "ones_like", "zeros_like"}) {
    EXPECT_FALSE(aten(op, x).requires_grad()) << op;
  }
  EXPECT_FALSE(aten("full_like", x, 2).requires_grad());
  EXPECT_FALSE(aten("to.dtype", x, DType::Int64).requires_grad());
  EXPECT_FALSE(aten("sum", x, DType::Int32).requires_grad());
  EXPECT_FALSE(aten("copy_", int64s_of({0}), x).requires_grad());
  EXPECT_EQ(aten<Scalar>("item", x).to<double>(), values_of(x)[0]);
}

TEST_F(Gradients, ABackwardOperatorHasNoGradientInAnyFallbackMode) {
  const Tensor x = leaf({2});
  for (const auto mode : {AutogradFallback::Nothing, AutogradFallback::Warn}) {
    set_autograd_fallback(runtime, mode);
    EXPECT_THAT([&] { backward(total(aten("gelu_backward", x, x))); },
                Fails(OY_GRADIENT_FAILED, "aten::gelu_backward", "no backward"));
  }
}

TEST_F(Gradients, HalfToFloatSoftmaxGivesAHalfGradient) {
  const Tensor x = require_grad(vector_of({1, 1}, DType::Float16));
  backward(aten("_softmax", x, 0, true), {.gradients = {vector_of({4, 0})}});
  EXPECT_EQ(grad_of(x).dtype(), DType::Float16);
  EXPECT_TRUE(holds(grad_of(x), {1, -1}));
}

TEST_F(Gradients, AsStridedRefusesToLoseWhatItReadsOutsideItsInput) {
  const Tensor x = leaf({8});
  const auto reading = [&](const Tensor& input, int64_t stride, int64_t offset) {
    return [=, this] { backward(total(aten("as_strided", input, Ints{2}, Ints{stride}, offset))); };
  };
  const auto is_refused = Fails(OY_GRADIENT_FAILED, "memory that is not part of 'self'");
  EXPECT_THAT(reading(aten("slice.Tensor", x, 0, 2, 5), 1, 1), is_refused);
  EXPECT_THAT(reading(aten("slice.Tensor", x, 0, 2, 5), 1, 4), is_refused);
  EXPECT_THAT(reading(aten("slice.Tensor", x, 0, 2, 2), 0, 2), is_refused);
  EXPECT_THAT(reading(aten("slice.Tensor", x, 0, 0, 8, 2), 3, 0), is_refused);
  // As many elements as places, and yet a gap: they are at 0, 0, 3 and 3.
  EXPECT_THAT(reading(aten("as_strided", x, Ints{2, 2}, Ints{0, 3}), 1, 0), is_refused);
  reading(aten("slice.Tensor", x, 0, 0, 8, 2), 4, 2)();
  EXPECT_TRUE(holds(grad_of(x), {0, 0, 1, 0, 0, 0, 1, 0}));
}

TEST_F(Gradients, AsStridedFailsWhereItsBoundsDependOnASymbol) {
  const FakeMode mode(runtime);
  const Tensor x = require_grad(mode.empty({mode.symbol("n")}, DType::Float32));
  const Tensor view = aten("as_strided", x, Ints{2}, Ints{1});
  EXPECT_THAT([&] { backward(total(view)); }, Fails(OY_DATA_DEPENDENT, "aten::as_strided"));
}

TEST_F(Gradients, TheWeightOfLinearGetsAContiguousGradient) {
  const Tensor transposed = aten("t", leaf({4, 3}));
  const Tensor loss = total(aten("mm", sample({2, 3}), transposed));
  EXPECT_TRUE(aten("t", grad({loss}, {transposed})[0]).is_contiguous());
}

TEST_F(Gradients, ANativeLinearServesInferenceAndLeavesTheGradientsRight) {
  const Tensors inputs = {leaf({2, 3}), leaf({4, 3}, DType::Float32, 2), leaf({4})};
  const auto linear = [&] { return aten("linear", inputs[0], inputs[1], inputs[2]); };
  const auto gradients = [&] { return grad({linear()}, inputs, {.gradients = {sample({2, 4})}}); };
  const Values expected = values_of(linear());
  const Tensors expected_gradients = gradients();

  int calls = 0;
  const ScopedLibrary vendor = runtime.library();
  vendor.impl("aten::linear", key::CPU,
              [&](const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias) {
                ++calls;
                const auto [rows, outputs, inner] =
                    std::tuple(x.size(0), weight.size(0), x.size(1));
                Values y = broadcast_values(bias.value_or(sample({})), {rows, outputs});
                for (int64_t i = 0; i < rows * outputs * inner; ++i) {
                  y[i / inner] += x.values<float>()[(i / inner / outputs * inner) + (i % inner)] *
                                  weight.values<float>()[i % (outputs * inner)];
                }
                return tensor_of({rows, outputs}, y);
              });

  const Tensors found = gradients();
  for (size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_TRUE(holds(found[i], values_of(expected_gradients[i]))) << "input " << i;
  }
  EXPECT_EQ(calls, 0);
  {
    const InferenceMode inference(runtime);
    EXPECT_TRUE(holds(linear(), expected));
  }
  for (const Tensor& input : inputs) require_grad(input, false);
  EXPECT_TRUE(holds(linear(), expected));
  EXPECT_EQ(calls, 2);
}

TEST_F(Gradients, ANativeScalarOverloadKeepsItsFormula) {
  const ScopedLibrary vendor = runtime.library();
  int calls = 0;
  vendor.impl("aten::mul.Scalar", key::CPU, [&](const Tensor& x, const Scalar& factor) {
    ++calls;
    Values product = values_of(x);
    for (double& value : product) value *= factor.to<double>();
    return tensor_of(sizes_of(x), product);
  });
  const Tensor x = leaf({2});
  backward(total(aten("mul.Scalar", x, 3)));
  EXPECT_TRUE(holds(grad_of(x), {3, 3}));
  EXPECT_EQ(calls, 2);
}

}  // namespace
}  // namespace opyard::test
