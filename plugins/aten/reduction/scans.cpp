// Running totals and extremes along a dimension, and the differences that undo a running sum.
#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

// Each round doubles how many elements every total covers.
Tensor logcumsumexp(const Ops& ops, const Tensor& self, int64_t dim) {
  common::check_kind(self.dtype(), common::kFloats);
  const size_t at = wrap_dim(dim, self);
  const Tensor totals = ops.clone(ops.widened(self), MemoryFormat::Contiguous);
  const int64_t count = has_data(self) && self.dim() > 0 ? self.sizes()[at] : 0;
  for (int64_t covered = 1; covered < count; covered = common::times(covered, 2)) {
    const Tensor later = ops.narrow(totals, dim, covered, count - covered);
    ops.copy(later, ops.logaddexp(later, ops.narrow(totals, dim, 0, count - covered)));
  }
  return ops.as(totals, self.dtype());
}

void check_joins(const char* name, const OptionalTensor& piece, const Tensor& self) {
  if (piece && piece->dim() != self.dim()) {
    fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but needs as many dimensions as {}", name,
         piece->sym_sizes(), self.sym_sizes());
  }
}

Tensor diff(const Ops& ops, const Tensor& self, int64_t n, int64_t dim,
            const OptionalTensor& prepend, const OptionalTensor& append) {
  if (self.dim() == 0) fail(OY_INVALID_ARGUMENT, "'self' needs at least 1 dimension");
  if (n < 0) fail(OY_INVALID_ARGUMENT, "'n' is {}, but must be 0 or more", n);
  wrap_dim(dim, self);
  check_joins("prepend", prepend, self);
  check_joins("append", append, self);
  if (n == 0) return ops.clone(self);
  Tensors pieces;
  for (const OptionalTensor& piece : {prepend, OptionalTensor(self), append}) {
    if (piece) pieces.push_back(*piece);
  }
  Tensor result = pieces.size() == 1 ? self : ops.cat(pieces, dim);
  const Operator& subtract = result.dtype() == DType::Bool ? ops.ne : ops.sub;
  do {
    result = subtract(ops.slice(result, dim, 1), ops.slice(result, dim, 0, -1));
  } while (--n > 0 && !known_equal(result.sym_size(dim), 0));
  return result;
}

}  // namespace

void define_scans(const Definer& define) {
  define.primitive("cumsum(Tensor self, int dim, *, ScalarType? dtype=None)", kInPlace | kOut);
  define.primitive("cumprod(Tensor self, int dim, *, ScalarType? dtype=None)", kInPlace | kOut);
  define.primitive("cummax(Tensor self, int dim) -> (Tensor values, Tensor indices)", kOut);
  define.primitive("cummin(Tensor self, int dim) -> (Tensor values, Tensor indices)", kOut);
  define.composite("logcumsumexp(Tensor self, int dim)", logcumsumexp, kOut);
  define.implicit(
      "diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None)", diff,
      kOut);
}

}  // namespace opyard::aten
