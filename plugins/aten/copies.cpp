// Copies, casts and moves between devices, all of which end in the backend's copy_.
#include "aten/aten.hpp"
#include "common/factory/range.hpp"
#include "common/strides.hpp"

namespace opyard::aten {
namespace {

using std::nullopt;
using std::optional;

Tensor to_copy(const Operators& ops, const Tensor& self, optional<DType> dtype,
               optional<Layout> layout, optional<Device> device, optional<bool> pin_memory,
               bool non_blocking, optional<MemoryFormat> format) {
  return ops.copy(ops.empty_like(self, dtype, layout, device, pin_memory, format), self,
                  non_blocking);
}

Tensor clone(const Operators& ops, const Tensor& self, optional<MemoryFormat> format) {
  return to_copy(ops, self, nullopt, nullopt, nullopt, nullopt, false, format);
}

Tensor contiguous(const Operators& ops, const Tensor& self, MemoryFormat format) {
  if (format == MemoryFormat::Preserve) {
    if (self.is_contiguous()) return self;
    common::fail(OY_INVALID_ARGUMENT,
                 "a tensor with strides {} cannot both preserve its format and become contiguous",
                 self.sym_strides());
  }
  return common::has_format<SymTensor>(self, format) ? self : ops.clone(self, format);
}

Tensor to(const Operators& ops, const Tensor& self, optional<DType> dtype, optional<Layout> layout,
          optional<Device> device, optional<bool> pin_memory, bool non_blocking, bool copy,
          optional<MemoryFormat> format) {
  common::rules::check_options(layout, nullopt);
  // As in PyTorch, this leaves a transposed matrix alone when asked for Contiguous.
  const bool keeps_format =
      !format || *format == MemoryFormat::Preserve || *format == nearest_format(self);
  if (!copy && keeps_format && dtype.value_or(self.dtype()) == self.dtype() &&
      device.value_or(self.device()) == self.device()) {
    return self;
  }
  return ops.to_copy(self, dtype, layout, device, pin_memory, non_blocking, format);
}

Tensor to_dtype(const Operators& ops, const Tensor& self, DType dtype, bool non_blocking, bool copy,
                optional<MemoryFormat> format) {
  return to(ops, self, dtype, nullopt, nullopt, nullopt, non_blocking, copy, format);
}

Tensor to_device(const Operators& ops, const Tensor& self, Device device, DType dtype,
                 bool non_blocking, bool copy, optional<MemoryFormat> format) {
  return to(ops, self, dtype, nullopt, device, nullopt, non_blocking, copy, format);
}

Tensor zero(const Operators& ops, const Tensor& self) { return ops.fill(self, 0); }

Scalar item(const Operators& ops, const Tensor& self) {
  if (self.sym_numel() != 1) {
    common::fail(OY_INVALID_ARGUMENT,
                 "a tensor of shape {} has {} elements, but a number is made from exactly one",
                 self.sym_sizes(), self.sym_numel());
  }
  return ops.local_scalar.call<Scalar>(self);
}

}  // namespace

Tensor in_format(const Operators& ops, const Tensor& tensor, MemoryFormat format) {
  const SymDims strides = common::format_strides(tensor.sym_sizes(), format);
  return common::known_same(tensor.sym_strides(), strides) ? tensor : ops.clone(tensor, format);
}

bool fills_storage(const Tensor& self) {
  if (!common::is_dense<SymTensor>(self)) return false;
  return self.is_symbolic() || self.get()->storage->bytes ==
                                   static_cast<size_t>(self.numel()) * element_size(self.dtype());
}

Tensor clone_with_storage(const Operators& ops, const Tensor& self) {
  if (self.is_symbolic()) {
    return ops.empty_strided(self.sym_sizes(), self.sym_strides(), self.dtype(), nullopt,
                             self.device());
  }
  const auto count = static_cast<int64_t>(self.get()->storage->bytes / element_size(self.dtype()));
  const Tensor memory = ops.clone(self.as_strided({count}, {1}, 0));
  return memory.as_strided(self.sizes(), self.strides(), self.storage_offset());
}

Tensor clone_to_overwrite(const Operators& ops, const Tensor& self) {
  bool is_expanded = false;
  for (size_t dim = 0; dim < self.sym_sizes().size(); ++dim) {
    is_expanded |=
        known_equal(self.sym_strides()[dim], 0) && !known_equal(self.sym_sizes()[dim], 1);
  }
  return is_expanded || fills_storage(self) ? ops.clone(self) : clone_with_storage(ops, self);
}

void register_copies(const Registrars& registrars) {
  registrars.explicit_autograd.kernel("_to_copy", to_copy);
  registrars.explicit_autograd.kernel("clone", clone);
  registrars.explicit_autograd.kernel("zero_", zero);
  registrars.implicit_autograd.kernel("contiguous", contiguous);
  registrars.implicit_autograd.kernel("to.dtype_layout", to);
  registrars.implicit_autograd.kernel("to.dtype", to_dtype);
  registrars.implicit_autograd.kernel("to.device", to_device);
  registrars.implicit_autograd.kernel("item", item);
}

}  // namespace opyard::aten
