// Operators whose indices, masks or counts may decide the shape of the result.
#include "common/indexing/indexing.hpp"

#include <opyard/abstract.hpp>

#include "common/indexing/nonzero.hpp"
#include "common/shape.hpp"
#include "meta/meta.hpp"

namespace opyard::meta {
namespace {

namespace rules = common::rules;

Tensor nonzero(const Stateless& /*state*/, const Call& call, const Tensor& self) {
  if (!self.is_fake() && self.device() == Device::meta()) {
    common::fail(
        OY_DATA_DEPENDENT,
        "the result has a row for each element that is not 0, so its shape is unknown without "
        "data. A fake tensor gives a symbol for it; a kernel must count and allocate for itself, "
        "not through prepare_results()");
  }
  const int64_t most = self.sym_numel().max();
  const auto output = rules::nonzero(self, most == 0 ? 0 : get_ctx(call).new_dynamic_size(0, most));
  return self.new_empty(output.sizes, output.dtype, output.strides);
}

Tensor index(const Stateless& state, const Call& call, const Tensor& self,
             const rules::Indices& indices) {
  const auto count = [&](const Tensor& mask) {
    if (!self.is_fake()) {
      common::fail(OY_DATA_DEPENDENT,
                   "the result has a place for each element of a mask that is not 0, so its shape "
                   "is unknown without data. A fake tensor gives a symbol for it");
    }
    return nonzero(state, call, mask);
  };
  return evaluate(state, call, rules::index(self, indices, count));
}

Tensor index_put(const Stateless& state, const Call& call, const Tensor& self,
                 const rules::Indices& indices, const Tensor& values, bool accumulate) {
  return evaluate(state, call, rules::index_put(self, indices, values, accumulate, nullptr));
}

Tensor repeat_indices(const Stateless& /*state*/, const Call& call, const Tensor& repeats,
                      std::optional<SymInt> output_size) {
  rules::check_repeats(repeats, output_size);
  if (!output_size && known_equal(repeats.sym_numel(), 0)) output_size = 0;
  if (!output_size && !repeats.is_fake()) {
    common::fail(OY_DATA_DEPENDENT,
                 "the result's length is the sum of 'repeats', which is unknown without data. Give "
                 "'output_size', or use a fake tensor, which gives a symbol for it");
  }
  const SymInt length = output_size ? *output_size : get_ctx(call).new_dynamic_size();
  return repeats.new_empty({length}, repeats.dtype());
}

}  // namespace

void register_indexing(const Registrar& kernels) {
  rules::plan_indexing(kernels);
  kernels.kernel("nonzero", nonzero);
  kernels.kernel("index.Tensor", index);
  kernels.kernel("index_put", index_put);
  kernels.kernel("repeat_interleave.Tensor", repeat_indices);
}

}  // namespace opyard::meta
