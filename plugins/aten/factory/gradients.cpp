// The gradients of copies, casts, moves and fills.
#include "aten/formulas.hpp"

namespace opyard::aten {
namespace {

Tensor moved_back(const Step& step) {
  const Device device = step.shape().device;
  if (step.grad.device() == device) return step.grad;
  return step.ops.to_copy(step.grad, nullopt, nullopt, device);
}

}  // namespace

void add_factory_gradients(const Formulas& formulas) {
  formulas.add("clone", {{"self", {}, unchanged}});
  formulas.add("_to_copy", {{"self", {kShape}, moved_back}});
  formulas.add("copy_", {{"self", {}, zero}, {"src", {kShape}, moved_back}},
               kAliases | kBroadcasts);
  formulas.add("fill_.Scalar", {{"self", {}, zero}}, kAliases);
  formulas.add("zero_", {{"self", {}, zero}}, kAliases);
}

}  // namespace opyard::aten
