// Copies, casts, moves between devices and fills, all of which end in the backend's copy_ or fill_.
#include "aten/definer.hpp"
#include "common/factory/range.hpp"
#include "common/strides.hpp"

namespace opyard::aten {
namespace {

Tensor to_copy(const Ops& ops, const Tensor& self, optional<DType> dtype, optional<Layout> layout,
               optional<Device> device, optional<bool> pin_memory, bool non_blocking,
               optional<MemoryFormat> format) {
  return ops.copy(ops.empty_like(self, dtype, layout, device, pin_memory, format), self,
                  non_blocking);
}

Tensor clone(const Ops& ops, const Tensor& self, optional<MemoryFormat> format) {
  return to_copy(ops, self, nullopt, nullopt, nullopt, nullopt, false, format);
}

Tensor contiguous(const Ops& ops, const Tensor& self, MemoryFormat format) {
  if (format == MemoryFormat::Preserve) {
    if (self.is_contiguous()) return self;
    fail(OY_INVALID_ARGUMENT,
         "a tensor with strides {} cannot both preserve its format and become contiguous",
         self.sym_strides());
  }
  return common::has_format<SymTensor>(self, format) ? self : ops.clone(self, format);
}

Tensor fresh(const Ops& /*ops*/, const Tensor& self) { return self; }

Tensor fresh_copy(const Ops& ops, const Tensor& self) {
  return ops.clone(self, MemoryFormat::Contiguous);
}

Tensor to(const Ops& ops, const Tensor& self, optional<DType> dtype, optional<Layout> layout,
          optional<Device> device, optional<bool> pin_memory, bool non_blocking, bool copy,
          optional<MemoryFormat> format) {
  rules::check_options(layout, nullopt);
  // As in PyTorch, this leaves a transposed matrix alone when asked for Contiguous.
  const bool keeps_format =
      !format || *format == MemoryFormat::Preserve || *format == nearest_format(self);
  if (!copy && keeps_format && dtype.value_or(self.dtype()) == self.dtype() &&
      device.value_or(self.device()) == self.device()) {
    return self;
  }
  return ops.to_copy(self, dtype, layout, device, pin_memory, non_blocking, format);
}

Tensor to_dtype(const Ops& ops, const Tensor& self, DType dtype, bool non_blocking, bool copy,
                optional<MemoryFormat> format) {
  return to(ops, self, dtype, nullopt, nullopt, nullopt, non_blocking, copy, format);
}

Tensor to_device(const Ops& ops, const Tensor& self, Device device, DType dtype, bool non_blocking,
                 bool copy, optional<MemoryFormat> format) {
  return to(ops, self, dtype, nullopt, device, nullopt, non_blocking, copy, format);
}

Tensor to_other(const Ops& ops, const Tensor& self, const Tensor& other, bool non_blocking,
                bool copy, optional<MemoryFormat> format) {
  return ops.to(self, other.dtype(), nullopt, other.device(), nullopt, non_blocking, copy, format);
}

Tensor type_as(const Ops& ops, const Tensor& self, const Tensor& other) {
  return to_other(ops, self, other, false, false, nullopt);
}

Tensor filled(const Ops& ops, const Tensor& self, const Scalar& value) {
  return ops.fill(ops.empty_like(self), value);
}

Tensor fill_from(const Ops& ops, const Tensor& self, const Tensor& value) {
  if (value.dim() != 0) {
    fail(OY_INVALID_ARGUMENT, "'value' has shape {}, but must be 0-dimensional", value.sym_sizes());
  }
  return ops.copy(self, value.shares_storage(self) ? ops.clone(value) : value);
}

Tensor filled_from(const Ops& ops, const Tensor& self, const Tensor& value) {
  return fill_from(ops, ops.empty_like(self), value);
}

Tensor zero_in_place(const Ops& ops, const Tensor& self) { return ops.fill(self, 0); }

Tensor zeroed(const Ops& ops, const Tensor& self) { return ops.fill(ops.empty_like(self), 0); }

Scalar item(const Ops& ops, const Tensor& self) {
  if (self.sym_numel() != 1) {
    fail(OY_INVALID_ARGUMENT,
         "a tensor of shape {} has {} elements, but a number is made from exactly one",
         self.sym_sizes(), self.sym_numel());
  }
  return ops.local_scalar.call<Scalar>(self);
}

}  // namespace

void define_copies(const Definer& define) {
  // Like a factory, it goes to the backend of its `device`.
  define.composite(
      "_to_copy(Tensor self, *, TensorOptions, bool non_blocking=False, "
      "MemoryFormat? memory_format=None)",
      to_copy, kFactory);
  define.composite("clone(Tensor self, *, MemoryFormat? memory_format=None)", clone, kOut);
  define.implicit("contiguous(Tensor(a) self, *, MemoryFormat memory_format=0) -> Tensor(a)",
                  contiguous);
  define.composite("lift_fresh(Tensor(a) self) -> Tensor(a)", fresh);
  define.differentiable("lift_fresh_copy(Tensor self)", fresh_copy);

  define.implicit(
      "to.dtype(Tensor(a) self, ScalarType dtype, bool non_blocking=False, bool copy=False, "
      "MemoryFormat? memory_format=None) -> Tensor(a)",
      to_dtype);
  define.implicit(
      "to.device(Tensor(a) self, Device device, ScalarType dtype, bool non_blocking=False, "
      "bool copy=False, MemoryFormat? memory_format=None) -> Tensor(a)",
      to_device);
  define.implicit(
      "to.dtype_layout(Tensor(a) self, *, TensorOptions, bool non_blocking=False, bool copy=False, "
      "MemoryFormat? memory_format=None) -> Tensor(a)",
      to);
  define.implicit(
      "to.other(Tensor(a) self, Tensor other, bool non_blocking=False, bool copy=False, "
      "MemoryFormat? memory_format=None) -> Tensor(a)",
      to_other);
  define.implicit("type_as(Tensor self, Tensor other)", type_as);

  define.composite("fill.Scalar(Tensor self, Scalar value)", filled, kOut);
  define.composite("fill.Tensor(Tensor self, Tensor value)", filled_from, kOut);
  define.differentiable("fill_.Tensor(Tensor(a!) self, Tensor value) -> Tensor(a!)", fill_from);
  define.composite("zero(Tensor self)", zeroed);
  define.composite("zero_(Tensor(a!) self) -> Tensor(a!)", zero_in_place);
  define.implicit("item(Tensor self) -> Scalar", item);
}

}  // namespace opyard::aten
