#include "common/factory/copy.hpp"
#include "meta/meta.hpp"

namespace opyard::meta {
namespace {

namespace rules = common::rules;
using common::fail;

Tensor copy(const Tensor& self, const Tensor& src, bool /*non_blocking*/) {
  rules::check_copy<SymTensor>(self, src);
  if (self.device() != Device::meta() && src.device() == Device::meta()) {
    fail(OY_INVALID_ARGUMENT,
         "cannot copy from meta to {}: a meta tensor has no data. aten::empty_like makes an "
         "uninitialised tensor of its shape",
         to_string(self.host(), self.device()));
  }
  return self;
}

Tensor fill(const Tensor& self, const Scalar& value) {
  rules::check_fill(self, value);
  return self;
}

Scalar read_element(const Tensor& self) {
  rules::check_has_element<SymTensor>(self);
  if (self.is_fake()) {
    fail(OY_DATA_DEPENDENT,
         "cannot read a value from a fake tensor: it has a shape and a dtype, but no data");
  }
  fail(OY_INVALID_ARGUMENT,
       "cannot read a value from a meta tensor: it has a shape and a dtype, but no data");
}

}  // namespace

void register_copies(const Library& library) {
  const KernelOptions symbolic{.flags = OY_KERNEL_SYMBOLIC};
  library.impl<copy>("copy_", key::Meta, {.flags = OY_KERNEL_SYMBOLIC | OY_KERNEL_MIXED_DEVICES});
  library.impl<fill>("fill_.Scalar", key::Meta, symbolic);
  library.impl<read_element>("_local_scalar_dense", key::Meta, symbolic);
}

}  // namespace opyard::meta
