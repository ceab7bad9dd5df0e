// Gradients on opencl, and across moves to and from it, are those of cpu.
#include "tests/plugins/aten/gradients/cases.hpp"
#include "tests/plugins/examples/training.hpp"
#include "tests/plugins/opencl/fixture.hpp"

namespace opyard::test {
namespace {

class OpenClGradients : public OpenCl {
 protected:
  Tensor moved(const Tensor& tensor, Device to, DType dtype) const {
    return aten("to.device", tensor, to, dtype);
  }
};

TEST_F(OpenClGradients, EveryOperatorGivesThoseOfCpu) {
  for (const auto& [op, cases] : gradient_cases()) {
    for (const Case& each : cases) {
      SCOPED_TRACE(op + " with " + describe(each));
      Tensors inputs = leaves_of(each, DType::Float32);
      const Tensor output = each.run(runtime, inputs);
      const Tensor weights = weights_for(output);
      const Tensors expected = grad({output}, inputs, starting_from(runtime, weights));
      for (Tensor& input : inputs) input = require_grad(up(input));
      backward(each.run(runtime, inputs), starting_from(runtime, up(weights)));
      for (size_t i = 0; i < inputs.size(); ++i) {
        ASSERT_EQ(grad_of(inputs[i]).device(), device);
        EXPECT_TRUE(holds(down(grad_of(inputs[i])), values_of(expected[i]), 2e-6, 2e-6));
      }
    }
  }
}

TEST_F(OpenClGradients, FollowMovesBackToTheDeviceAndDTypeOfTheLeaf) {
  const Tensor x = require_grad(vector_of({1, 2, 3}, DType::Float64));
  const Tensor w = require_grad(up(vector_of({4, 5, 6})));
  const Tensor product = aten("mul.Tensor", moved(x, device, DType::Float32), w);
  backward(moved(product, Device::cpu(), DType::Float16),
           {.gradients = {vector_of({1, 2, -1}, DType::Float16)}});
  EXPECT_EQ(grad_of(x).device(), Device::cpu());
  EXPECT_EQ(grad_of(x).dtype(), DType::Float64);
  EXPECT_TRUE(holds(grad_of(x), {4, 10, -6}));
  EXPECT_EQ(grad_of(w).device(), device);
  EXPECT_TRUE(holds(down(grad_of(w)), {1, 4, -3}));
}

TEST_F(OpenClGradients, FollowABroadcastCopyInEitherDirection) {
  for (const auto& [from, to] :
       {std::pair(Device::cpu(), device), std::pair(device, Device::cpu())}) {
    const Tensor row = require_grad(twin(vector_of({1, 2}), from));
    const Tensor rows = aten("copy_", runtime.empty({2, 2}, DType::Float32, to), row);
    backward(rows, {.gradients = {twin(tensor_of({2, 2}, {1, 2, 3, 4}), to)}});
    EXPECT_EQ(grad_of(row).device(), from);
    EXPECT_TRUE(holds(down(grad_of(row)), {4, 6}));
  }
}

TEST_F(OpenClGradients, ReachANumberOnCpu) {
  const Tensor scale = require_grad(tensor_of({}, {2}));
  const Tensor x = require_grad(up(vector_of({1, 4})));
  backward(aten("sum", aten("div.Tensor", scale, x)));
  EXPECT_EQ(grad_of(scale).device(), Device::cpu());
  EXPECT_TRUE(holds(grad_of(scale), {1.25}));
  EXPECT_TRUE(holds(down(grad_of(x)), {-2, -0.125}));
}

TEST(OpenClTraining, TheExampleReachesTheLossesOfCpu) {
  const Values losses = training_losses("opencl:0");
  ASSERT_EQ(losses.size(), 5);
  EXPECT_LT(losses.back(), losses.front() / 50);
  EXPECT_THAT(losses, testing::Pointwise(testing::DoubleNear(5e-6), training_losses("cpu")));
}

}  // namespace
}  // namespace opyard::test
