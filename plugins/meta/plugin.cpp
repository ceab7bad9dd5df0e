// The meta backend: every check of an operator, and results with shapes but no data. Calls
// with fake tensors run these kernels too, and so do other backends through prepare_results().
#include <memory>

#include "common/factory/range.hpp"
#include "meta/meta.hpp"

namespace opyard::meta {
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

}  // namespace opyard::meta

OPYARD_PLUGIN(root, "meta", OPYARD_VERSION) {
  using namespace opyard;
  const KernelOptions symbolic{.flags = OY_KERNEL_SYMBOLIC};
  const Library library = root.open(LibraryKind::Impl, "aten");
  const meta::Registrar kernels(library, std::make_shared<meta::Stateless>(), key::Meta, symbolic);
  kernels.planned("arange.start_step", common::rules::arange);
  kernels.planned("linspace", common::rules::linspace);
  meta::register_copies(library);
  meta::register_indexing(kernels);
  meta::register_images(library, kernels);
  meta::register_matrix(kernels);
  meta::register_nonzero(library);
  meta::register_pointwise(kernels);
  meta::register_random(kernels);
  meta::register_reductions(kernels);
  root.fallback(key::Meta, &meta::refuse, symbolic);
}
