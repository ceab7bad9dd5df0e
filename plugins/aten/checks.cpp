#include "aten/checks.hpp"

namespace opyard::aten {

void check_same_dtype(const Tensor& a, const Tensor& b) {
  if (a.dtype() == b.dtype()) return;
  fail(OY_TYPE_MISMATCH, "the operands are {} and {}, but must have one dtype", a.dtype(),
       b.dtype());
}

void check_rank(const char* name, const Tensor& tensor, int64_t least, int64_t most) {
  if (tensor.dim() >= least && tensor.dim() <= most) return;
  if (least == most) {
    fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but must be {}-dimensional", name,
         tensor.sym_sizes(), least);
  }
  const bool has_too_few = tensor.dim() < least;
  fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but must be at {} {}-dimensional", name,
       tensor.sym_sizes(), has_too_few ? "least" : "most", has_too_few ? least : most);
}

void check_shape(const char* name, const Tensor& tensor, SymIntList wanted) {
  if (common::same(tensor.sym_sizes(), wanted)) return;
  fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but must have {}", name, tensor.sym_sizes(),
       wanted);
}

size_t indexed_dim(int64_t dim, const Tensor& self) {
  if (self.dim() == 0) fail(OY_OUT_OF_RANGE, "a 0-dimensional tensor cannot be indexed");
  return wrap_dim(dim, self);
}

}  // namespace opyard::aten
