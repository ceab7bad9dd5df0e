#include "common/pointwise/rules.hpp"
#include "meta/meta.hpp"

namespace opyard::meta {

Tensor evaluate(const Stateless& /*state*/, const Call& call,
                const common::rules::Pointwise& plan) {
  check_devices(call);
  return common::allocate(call.host(), plan.output<SymTensor>(), Device::meta());
}

void register_pointwise(const Registrar& kernels) { common::rules::plan_pointwise(kernels); }

}  // namespace opyard::meta
