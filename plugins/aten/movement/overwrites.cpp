// Casts to another tensor's dtype, and copies in which all or a part is replaced.
#include "aten/movement/movement.hpp"

namespace opyard::aten::movement {
namespace {

Tensor to_other(const Operators& ops, const Tensor& self, const Tensor& other, bool non_blocking,
                bool copy, optional<MemoryFormat> format) {
  return ops.to(self, other.dtype(), nullopt, other.device(), nullopt, non_blocking, copy, format);
}

Tensor type_as(const Operators& ops, const Tensor& self, const Tensor& other) {
  return to_other(ops, self, other, false, false, nullopt);
}

Tensor fresh_copy(const Operators& ops, const Tensor& self) {
  return ops.clone(self, MemoryFormat::Contiguous);
}

Tensor copy(const Operators& ops, const Tensor& self, const Tensor& src, bool non_blocking) {
  return ops.copy(fills_storage(self) ? ops.empty_like(self) : clone_to_overwrite(ops, self), src,
                  non_blocking);
}

Tensor filled(const Operators& ops, const Tensor& self, const Scalar& value) {
  return ops.fill(ops.empty_like(self), value);
}

Tensor fill_from(const Operators& ops, const Tensor& self, const Tensor& value) {
  if (value.dim() != 0) {
    fail(OY_INVALID_ARGUMENT, "'value' has shape {}, but must be 0-dimensional", value.sym_sizes());
  }
  return ops.copy(self, value.shares_storage(self) ? ops.clone(value) : value);
}

Tensor filled_from(const Operators& ops, const Tensor& self, const Tensor& value) {
  return fill_from(ops, ops.empty_like(self), value);
}

Tensor select_scatter(const Operators& ops, const Tensor& self, const Tensor& src, int64_t dim,
                      SymInt index) {
  Tensor out = clone_to_overwrite(ops, self);
  replace_part(ops, ops.select(out, dim, index), src);
  return out;
}

Tensor slice_scatter(const Operators& ops, const Tensor& self, const Tensor& src, int64_t dim,
                     optional<SymInt> start, optional<SymInt> end, SymInt step) {
  Tensor out = clone_to_overwrite(ops, self);
  replace_part(ops, ops.slice(out, dim, start, end, step), src);
  return out;
}

}  // namespace

void register_overwrites(const Registrars& registrars) {
  registrars.implicit_autograd.kernel("to.other", to_other);
  registrars.implicit_autograd.kernel("type_as", type_as);
  registrars.differentiable("lift_fresh_copy", fresh_copy);
  registrars.differentiable("fill_.Tensor", fill_from);
  const auto& kernels = registrars.explicit_autograd;
  kernels.kernel("copy", copy);
  kernels.kernel("fill.Scalar", filled);
  kernels.kernel("fill.Tensor", filled_from);
  kernels.kernel("select_scatter", select_scatter);
  kernels.kernel("slice_scatter", slice_scatter);
}

}  // namespace opyard::aten::movement
