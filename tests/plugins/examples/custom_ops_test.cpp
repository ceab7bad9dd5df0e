// activations.cpp, and the program that trains with it.
#include <algorithm>
#include <cmath>
#include <opyard/abstract.hpp>
#include <opyard/autograd.hpp>

#include "tests/plugins/examples/training.hpp"
#include "tests/plugins/fixture.hpp"
#include "tests/support/files.hpp"
#include "tests/support/shell.hpp"

namespace opyard::test {
namespace {

class Activations : public Operators {
 protected:
  Activations() : Operators(Runtime::from_file(build_dir() / "examples/train.toml")) {}

  Operator swish = runtime.op("demo::swish");
  Operator positives = runtime.op("demo::positives");
};

TEST_F(Activations, SwishMatchesItsDefinitionAndFiniteDifferences) {
  const auto exact = [](double x) { return x / (1 + std::exp(-1.5 * x)); };
  const Values points = {-800, -2, -0.25, 0, 1, 30};
  Values values;
  Values slopes;
  for (const double x : points) {
    values.push_back(exact(x));
    slopes.push_back((exact(x + 1e-6) - exact(x - 1e-6)) / 2e-6);
  }
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    const Tensor x = require_grad(tensor_of({2, 3}, points, dtype));
    const Tensor y = aten("t", swish(aten("t", x), 1.5));
    EXPECT_TRUE(holds(y, values, epsilon(dtype)));
    backward(aten("sum", y));
    EXPECT_TRUE(holds(grad_of(x), slopes, 0, 1e-8 + (4 * epsilon(dtype))));
  }
  EXPECT_THAT([&] { swish(int64s_of({1})); }, Fails(OY_NOT_IMPLEMENTED, "int64"));
}

TEST_F(Activations, PositivesKeepsWhatIsAboveZero) {
  const Tensor x = tensor_of({2, 3}, {1, -2, 3, 4, 0, kNan}, DType::Float64);
  EXPECT_TRUE(holds(positives(aten("t", x)), {1, 4, 3}));
  EXPECT_EQ(sizes_of(positives(vector_of({-1}))), Ints{0});
  EXPECT_THAT([&] { positives(require_grad(x)); }, Fails(OY_GRADIENT_FAILED, "no backward"));
}

TEST_F(Activations, ADataDependentSizeFlowsThroughSwishAndItsBackward) {
  const FakeMode mode(runtime);
  const Tensor kept = require_grad(positives(mode.empty({4, 5}, DType::Float32)));
  EXPECT_EQ(to_string(kept.sym_sizes()), "[u0]");
  EXPECT_EQ(kept.sym_size(0).min(), 0);
  EXPECT_EQ(kept.sym_size(0).max(), 20);
  backward(aten("sum", swish(kept)));
  EXPECT_EQ(to_string(grad_of(kept).sym_sizes()), "[u0]");
}

TEST(Training, TheLossFalls) {
  const Values losses = training_losses("cpu");
  ASSERT_EQ(losses.size(), 5);
  EXPECT_TRUE(std::ranges::is_sorted(losses, std::greater()));
  EXPECT_LT(losses.back(), losses.front() / 50);
}

TEST(Training, NeedsADeviceThatIsThere) {
  using testing::FieldsAre;
  EXPECT_THAT(run_shell("examples/train", build_dir()), FieldsAre(2, "", HasAll("usage")));
  EXPECT_THAT(run_shell("examples/train npu", build_dir()), FieldsAre(1, "", HasAll("npu")));
}

}  // namespace
}  // namespace opyard::test
