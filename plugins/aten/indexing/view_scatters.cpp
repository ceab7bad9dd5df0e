// Copies of a tensor in which one view is replaced. Exports hold these in place of writes to views.
#include "aten/definer.hpp"
#include "common/strides.hpp"

namespace opyard::aten {
namespace {

// Whether the storage holds the tensor's elements, once each, and nothing else.
bool fills_storage(const Tensor& self) {
  if (!common::is_dense<SymTensor>(self)) return false;
  return self.is_symbolic() || self.get()->storage->bytes ==
                                   static_cast<size_t>(self.numel()) * element_size(self.dtype());
}

// A copy with the same strides and offset, in a copy of the whole storage. A decomposed program
// counts on that, for it has as_strided read the result of a scatter as the model read its input.
Tensor clone_with_storage(const Ops& ops, const Tensor& self) {
  if (self.is_symbolic()) {
    return ops.empty_strided(self.sym_sizes(), self.sym_strides(), self.dtype(), nullopt,
                             self.device());
  }
  const auto count = static_cast<int64_t>(self.get()->storage->bytes / element_size(self.dtype()));
  const Tensor memory = ops.clone(self.as_strided({count}, {1}, 0));
  return memory.as_strided(self.sizes(), self.strides(), self.storage_offset());
}

// The same, but a tensor with elements in one place gives a dense copy.
Tensor clone_to_overwrite(const Ops& ops, const Tensor& self) {
  bool is_expanded = false;
  for (size_t dim = 0; dim < self.sym_sizes().size(); ++dim) {
    is_expanded |=
        known_equal(self.sym_strides()[dim], 0) && !known_equal(self.sym_sizes()[dim], 1);
  }
  return is_expanded || fills_storage(self) ? ops.clone(self) : clone_with_storage(ops, self);
}

// Copies `src` into the view `part`, without broadcasting.
void replace_part(const Ops& ops, const Tensor& part, const Tensor& src) {
  if (!common::same(src.sym_sizes(), part.sym_sizes())) {
    fail(OY_INVALID_ARGUMENT, "'src' has shape {}, but the part that it replaces has {}",
         src.sym_sizes(), part.sym_sizes());
  }
  ops.copy(part, src);
}

Tensor copy(const Ops& ops, const Tensor& self, const Tensor& src, bool non_blocking) {
  return ops.copy(fills_storage(self) ? ops.empty_like(self) : clone_to_overwrite(ops, self), src,
                  non_blocking);
}

Tensor select_scatter(const Ops& ops, const Tensor& self, const Tensor& src, int64_t dim,
                      SymInt index) {
  Tensor out = clone_to_overwrite(ops, self);
  replace_part(ops, ops.select(out, dim, index), src);
  return out;
}

Tensor slice_scatter(const Ops& ops, const Tensor& self, const Tensor& src, int64_t dim,
                     optional<SymInt> start, optional<SymInt> end, SymInt step) {
  Tensor out = clone_to_overwrite(ops, self);
  replace_part(ops, ops.slice(out, dim, start, end, step), src);
  return out;
}

Tensor diagonal_scatter(const Ops& ops, const Tensor& self, const Tensor& src, int64_t offset,
                        int64_t dim1, int64_t dim2) {
  Tensor out = clone_to_overwrite(ops, self);
  replace_part(ops, ops.diagonal(out, offset, dim1, dim2), src);
  return out;
}

// The strides count in the memory of `self`, so the copy must lie as that does.
Tensor as_strided_scatter(const Ops& ops, const Tensor& self, const Tensor& src, SymIntList size,
                          SymIntList stride, optional<SymInt> storage_offset) {
  Tensor out = clone_with_storage(ops, self);
  if (self.is_symbolic()) return out;
  replace_part(ops, ops.as_strided(out, size, stride, storage_offset), src);
  return out;
}

Tensor slice_backward(const Ops& ops, const Tensor& grad, SymIntList input_sizes, int64_t dim,
                      SymInt start, SymInt end, SymInt step) {
  Tensor out = ops.zeros(input_sizes, grad.dtype(), nullopt, grad.device());
  ops.copy(ops.slice(out, dim, start, end, step), grad);
  return out;
}

Tensor select_backward(const Ops& ops, const Tensor& grad, SymIntList input_sizes, int64_t dim,
                       SymInt index) {
  Tensor out = ops.zeros(input_sizes, grad.dtype(), nullopt, grad.device());
  ops.copy(ops.select(out, dim, index), grad);
  return out;
}

}  // namespace

void define_view_scatters(const Definer& define) {
  define.composite("copy(Tensor self, Tensor src, bool non_blocking=False)", copy, kOut);
  define.composite("select_scatter(Tensor self, Tensor src, int dim, SymInt index)", select_scatter,
                   kOut);
  define.composite(
      "slice_scatter(Tensor self, Tensor src, int dim=0, SymInt? start=None, SymInt? end=None, "
      "SymInt step=1)",
      slice_scatter, kOut);
  define.composite(
      "diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1)",
      diagonal_scatter);
  define.composite(
      "as_strided_scatter(Tensor self, Tensor src, SymInt[] size, SymInt[] stride, "
      "SymInt? storage_offset=None)",
      as_strided_scatter);

  define.composite(
      "slice_backward(Tensor grad_output, SymInt[] input_sizes, int dim, SymInt start, SymInt end, "
      "SymInt step)",
      slice_backward);
  define.composite(
      "select_backward(Tensor grad_output, SymInt[] input_sizes, int dim, SymInt index)",
      select_backward);
}

}  // namespace opyard::aten
