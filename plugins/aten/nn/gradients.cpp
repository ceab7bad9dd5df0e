// The gradients of softmax and its logarithm.
#include <array>

#include "aten/formulas.hpp"

namespace opyard::aten {
namespace {

Tensor of_softmax(const Step& step) {
  const DType input_dtype = step.input<bool>("half_to_float") ? DType::Float16 : step.grad.dtype();
  return step.ops.softmax_backward(step.grad, step.result(), step.input<int64_t>("dim"),
                                   input_dtype);
}

Tensor of_safe_softmax(const Step& step) {
  return step.ops.softmax_backward(step.grad, step.result(), step.input<int64_t>("dim"),
                                   step.grad.dtype());
}

Tensor of_log_softmax(const Step& step) {
  const Tensor total = step.ops.sum(step.grad, std::array{step.input<int64_t>("dim")}, true);
  return step.ops.add(step.grad, step.ops.mul(step.ops.exp(step.result()), total), -1);
}

}  // namespace

void add_nn_gradients(const Formulas& formulas) {
  formulas.add("_softmax", {{"self", {kResult}, of_softmax}});
  formulas.add("_safe_softmax", {{"self", {kResult}, of_safe_softmax}});
  formulas.add("_log_softmax", {{"self", {kResult}, of_log_softmax}});
}

}  // namespace opyard::aten
