// Calls of the basic differentiable aten operators, for the tests that each check one thing of all.
#pragma once

#include <map>
#include <opyard/autograd.hpp>

#include "tests/plugins/fixture.hpp"

namespace opyard::test {

using Tensors = std::vector<Tensor>;

struct Case {
  std::vector<Ints> shapes;  // one for each input
  std::function<Tensor(const RuntimeRef&, const Tensors&)> run;
  bool takes_any_strides = true;
  bool mixes_dtypes = false;
};

// By operator, without "aten::".
const std::map<std::string, std::vector<Case>>& gradient_cases();
std::vector<std::string> operators_with_cases();
std::string describe(const Case& each);

// Numbers of both signs from 0.5 to 2, exact in every floating-point dtype. With an even `seed`
// none is a multiple of one with an odd seed, so a rounded quotient is not at a step.
Values smooth_values(const Ints& sizes, uint32_t seed);

// Contiguous cpu inputs that require grad.
Tensors leaves_of(const Case& each, DType dtype);

// What a backward pass starts from: a tensor like `output`, but on cpu.
Tensor weights_for(const Tensor& output);

// It names the runtime, as an operator such as `contiguous` may return the leaf itself.
inline PassOptions starting_from(const RuntimeRef& runtime, const Tensor& gradient) {
  return {.gradients = {gradient}, .runtime = runtime.get()};
}

#define FOR_EACH_OPERATOR(suite)                                               \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(operators_with_cases()), \
                           [](const auto& op) { return test_name(op.param); })
std::string test_name(std::string op);

}  // namespace opyard::test
