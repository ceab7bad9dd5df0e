#include "common/indexing/nonzero.hpp"

#include <opyard/abstract.hpp>

#include "meta/meta.hpp"

namespace opyard::meta {

namespace rules = common::rules;
using common::fail;

Tensor nonzero(const Call& call, const Tensor& self) {
  if (!self.is_fake() && self.device() == Device::meta()) {
    fail(OY_DATA_DEPENDENT,
         "the result has a row for each element that is not 0, so its shape is unknown without "
         "data. A fake tensor gives a symbol for it; a kernel must count and allocate for itself, "
         "not through prepare_results()");
  }
  const int64_t most = self.sym_numel().max();
  const auto output = rules::nonzero(self, most == 0 ? 0 : get_ctx(call).new_dynamic_size(0, most));
  return self.new_empty(output.sizes, output.dtype, output.strides);
}

void register_nonzero(const Library& library) {
  library.impl<nonzero>("nonzero", key::Meta, {.flags = OY_KERNEL_SYMBOLIC});
}

}  // namespace opyard::meta
