// Each formula, and each decomposition, against finite differences.
#include <numeric>
#include <opyard/abstract.hpp>

#include "tests/plugins/aten/gradients/cases.hpp"

namespace opyard::test {
namespace {

class Formula : public testing::WithParamInterface<std::string>, public Operators {
 protected:
  static const std::vector<Case>& cases() { return gradient_cases().at(GetParam()); }

  // For each input, the slopes of the weighted sum of the output.
  std::vector<Values> finite_differences(const Case& each) const {
    constexpr double kStep = 0x1p-17;  // so small a change still shows in float32
    const NoGrad no_grad(runtime);
    const Tensors inputs = leaves_of(each, DType::Float64);
    const Values weights = values_of(weights_for(each.run(runtime, inputs)));
    const auto loss = [&] {
      const Values output = values_of(each.run(runtime, inputs));
      return std::inner_product(output.begin(), output.end(), weights.begin(), 0.0);
    };
    std::vector<Values> slopes;
    for (const Tensor& input : inputs) {
      slopes.emplace_back();
      for (double& element : input.mutable_values<double>()) {
        element += kStep;
        const double above = loss();
        element -= 2 * kStep;
        slopes.back().push_back((above - loss()) / (2 * kStep));
        element += kStep;
      }
    }
    return slopes;
  }

  Tensor in_layout(const Tensor& tensor, size_t layout) const {
    const NoGrad no_grad(runtime);
    return aten("copy_", layouts_of(sizes_of(tensor), tensor.dtype())[layout % 3], tensor);
  }

  void expect_gradients(const Case& each, const Tensors& inputs, const std::vector<Values>& slopes,
                        double tolerance, size_t layout = 0) const {
    const Tensor output = each.run(runtime, inputs);
    backward(output, starting_from(runtime, in_layout(weights_for(output), layout)));
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor gradient = grad_of(inputs[i]);
      ASSERT_EQ(gradient.defined(), inputs[i].requires_grad()) << "input " << i;
      if (!gradient.defined()) continue;
      EXPECT_EQ(sizes_of(gradient), each.shapes[i]);
      EXPECT_EQ(gradient.dtype(), inputs[i].dtype());
      EXPECT_TRUE(holds(gradient, slopes[i], tolerance, tolerance)) << "input " << i;
    }
  }

  Tensor unless_data_dependent(const Case& each, const Tensors& inputs) const {
    try {
      return each.run(runtime, inputs);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), OY_DATA_DEPENDENT) << error.what();
      return {};
    }
  }

  // Whatever the inputs are made of, each gets a gradient that is made alike.
  void expect_alike_gradients(const Tensor& output, const Tensors& inputs) const {
    const Tensors gradients = grad({output}, inputs, starting_from(runtime, empty_like(output)));
    for (size_t i = 0; i < inputs.size(); ++i) {
      EXPECT_EQ(to_string(gradients[i].sym_sizes()), to_string(inputs[i].sym_sizes()));
      EXPECT_EQ(gradients[i].device(), inputs[i].device());
      EXPECT_EQ(gradients[i].is_fake(), inputs[i].is_fake());
    }
  }
};

FOR_EACH_OPERATOR(Formula);

TEST_P(Formula, MatchesFiniteDifferencesForAnyStridesAndAnySubsetOfInputs) {
  for (const Case& each : cases()) {
    const std::vector<Values> slopes = finite_differences(each);
    for (unsigned subset = 1; subset < 1U << each.shapes.size(); ++subset) {
      for (size_t layout = 0; layout < 3; ++layout) {
        SCOPED_TRACE(describe(each) + ", subset " + std::to_string(subset) + ", layout " +
                     std::to_string(layout));
        Tensors inputs = leaves_of(each, DType::Float64);
        for (size_t i = 0; i < inputs.size(); ++i) {
          if (each.takes_any_strides) inputs[i] = in_layout(inputs[i], layout + i);
          require_grad(inputs[i], (subset >> i & 1U) != 0);
        }
        expect_gradients(each, inputs, slopes, 1e-8, layout);
      }
    }
  }
}

TEST_P(Formula, HoldsInNarrowerAndMixedDTypes) {
  for (const Case& each : cases()) {
    const std::vector<Values> slopes = finite_differences(each);
    for (const DType dtype : {DType::Float32, DType::Float16, DType::BFloat16}) {
      SCOPED_TRACE(describe(each) + " in " + to_string(dtype));
      expect_gradients(each, leaves_of(each, dtype), slopes, 8 * epsilon(dtype));
      for (size_t i = 0; each.mixes_dtypes && i < each.shapes.size(); ++i) {
        Tensors inputs = leaves_of(each, DType::Float64);
        inputs[i] = leaves_of(each, dtype)[i];
        expect_gradients(each, inputs, slopes, 8 * epsilon(dtype));
      }
    }
  }
}

TEST_P(Formula, RunsOnMeta) {
  for (const Case& each : cases()) {
    SCOPED_TRACE(describe(each));
    Tensors inputs = leaves_of(each, DType::Float32);
    for (Tensor& input : inputs) input = require_grad(meta_twin(input));
    expect_alike_gradients(each.run(runtime, inputs), inputs);
  }
}

TEST_P(Formula, RunsOnFakeTensorsOfADeviceThatIsNotThere) {
  const FakeMode mode(runtime);
  for (const Case& each : cases()) {
    SCOPED_TRACE(describe(each));
    Tensors inputs;
    for (const Ints& shape : each.shapes) {
      inputs.push_back(
          require_grad(mode.empty(IntList(shape), DType::Float32, runtime.device("cuda"))));
    }
    expect_alike_gradients(each.run(runtime, inputs), inputs);
  }
}

// Each size above 1 becomes a symbol: first one that is no smaller, and then one that may be 0.
// Some calls cannot take that, but wherever the forward call runs the backward must.
TEST_P(Formula, RunsOnSymbolicSizes) {
  int symbolic_runs = 0;
  for (const bool may_be_zero : {false, true}) {
    if (may_be_zero && GetParam() == "as_strided") continue;  // it could then read out of bounds
    const FakeMode mode(runtime);
    std::vector<SymInt> symbols = {0, 1};
    for (int64_t size = 2; size < 8; ++size) {
      symbols.push_back(mode.symbol("s" + std::to_string(size), may_be_zero ? 0 : size));
    }
    for (const Case& each : cases()) {
      SCOPED_TRACE(describe(each) + (may_be_zero ? ", from 0" : ""));
      Tensors inputs;
      for (const Ints& shape : each.shapes) {
        std::vector<SymInt> sizes;
        for (const int64_t size : shape) sizes.push_back(symbols.at(size));
        inputs.push_back(require_grad(mode.empty(sizes, DType::Float32)));
      }
      const Tensor output = unless_data_dependent(each, inputs);
      if (!output.defined()) continue;
      EXPECT_NO_THROW(expect_alike_gradients(output, inputs));
      symbolic_runs += inputs[0].is_symbolic() ? 1 : 0;
    }
  }
  EXPECT_GT(symbolic_runs, 0);
}

}  // namespace
}  // namespace opyard::test
