// The meta backend: every check of an operator, and results with shapes but no data. Calls
// with fake tensors run these kernels too, and so do other backends through prepare_results().
#include <concepts>
#include <memory>

#include "common/factory/range.hpp"
#include "common/indexing/bags.hpp"
#include "common/linalg/distance.hpp"
#include "common/linalg/matrix.hpp"
#include "common/nn/convolution.hpp"
#include "common/nn/normalization.hpp"
#include "common/nn/pooling.hpp"
#include "common/nn/resampling.hpp"
#include "common/nn/softmax.hpp"
#include "common/pointwise/rules.hpp"
#include "common/random.hpp"
#include "common/reduction/lines.hpp"
#include "common/reduction/reductions.hpp"
#include "common/shape.hpp"
#include "meta/meta.hpp"

namespace opyard::meta {

namespace rules = common::rules;

namespace {

oy_error* refuse(const Call& call, oy_value* /*results*/) {
  common::fail(
      OY_NOT_IMPLEMENTED,
      "{} has no abstract impl, so the shapes of its results are unknown without data. Register a "
      "function that checks the arguments and returns empty tensors: "
      "CustomOp::wrap(library, \"{}\").impl_abstract(function) in C++, or "
      "host->custom_ops->impl_abstract() in C",
      call.op().name(), call.op().name());
}

}  // namespace

void check_devices(const Call& call) {
  for (size_t i = 0; i < call.arguments().size(); ++i) {
    if (call.arguments()[i].tag != OY_TAG_TENSOR) continue;
    const oy_tensor& tensor = *call.arguments()[i].as_tensor;
    if (tensor.device.type == OY_DEVICE_META || tensor.fake_mode != nullptr) continue;
    if (tensor.device.type == OY_DEVICE_CPU && tensor.ndim == 0) continue;
    common::fail(
        OY_INVALID_ARGUMENT,
        "'{}' is on {}, but another argument is on meta: only a 0-dimensional cpu tensor mixes "
        "with other devices",
        call.schema().arguments[i]->name, to_string(call.host(), from_c(tensor.device)));
  }
}

Tensor evaluate(const Stateless& /*state*/, const Call& call, const rules::Pointwise& plan) {
  check_devices(call);
  return common::allocate(call.host(), plan.output<SymTensor>(), Device::meta());
}

// Without data nothing is drawn, so the generator stays where it is.
template <std::derived_from<rules::Draw> Plan>
Tensor evaluate(const Stateless& /*state*/, const Call& call, const Plan& plan) {
  check_devices(call);
  return *plan.self;
}

void register_rules(const Registrar& kernels) {
  rules::plan_bags(kernels);
  rules::plan_columns(kernels);
  rules::plan_convolution(kernels);
  rules::plan_distances(kernels);
  rules::plan_lines(kernels);
  rules::plan_normalization(kernels);
  rules::plan_pointwise(kernels);
  rules::plan_pooling(kernels);
  rules::plan_products<SymTensor>(kernels);
  rules::plan_random(kernels);
  rules::plan_ranges(kernels);
  rules::plan_rearrangements(kernels);
  rules::plan_reductions<SymTensor>(kernels);
  rules::plan_resampling(kernels);
  rules::plan_softmax<SymTensor>(kernels);
}

}  // namespace opyard::meta

OPYARD_PLUGIN(root, "meta", OPYARD_VERSION) {
  using namespace opyard;
  const KernelOptions symbolic{.flags = OY_KERNEL_SYMBOLIC};
  const Library library = root.open(LibraryKind::Impl, "aten");
  const meta::Registrar kernels(library, std::make_shared<meta::Stateless>(), key::Meta, symbolic);
  meta::register_rules(kernels);
  meta::register_copies(library);
  meta::register_indexing(kernels);
  root.fallback(key::Meta, &meta::refuse, symbolic);
}
