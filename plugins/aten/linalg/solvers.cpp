// Solutions of linear systems.
#include "aten/checks.hpp"
#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

// Turns `x` from b into the solution of a x = b, one row at a time.
void substitute(const Ops& ops, const Tensor& a, const Tensor& x, bool upper,
                bool has_unit_diagonal) {
  const int64_t count = a.size(-1);
  for (int64_t done = 0; done < count; ++done) {
    const int64_t at = upper ? count - 1 - done : done;
    const int64_t first_known = upper ? at + 1 : 0;
    const Tensor factors = ops.narrow(a, -2, at, 1);
    const Tensor row = ops.narrow(x, -2, at, 1);
    const Tensor rest = ops.sub(row, ops.matmul(ops.narrow(factors, -1, first_known, done),
                                                ops.narrow(x, -2, first_known, done)));
    ops.copy(row, has_unit_diagonal ? rest : ops.div(rest, ops.narrow(factors, -1, at, 1)));
  }
}

Tensor solve_triangular(const Ops& ops, const Tensor& self, const Tensor& b, bool upper, bool left,
                        bool unitriangular) {
  check_same_dtype(self, b);
  common::check_kind(self.dtype(), common::kFloats);
  if (self.dim() < 2 || b.dim() < 2 || self.sym_size(-1) != self.sym_size(-2) ||
      self.sym_size(-1) != b.sym_size(left ? -2 : -1)) {
    fail(OY_INVALID_ARGUMENT,
         "the shapes are {} and {}, but must be those of square matrices, and of matrices with as "
         "many {}",
         self.sym_sizes(), b.sym_sizes(), left ? "rows" : "columns");
  }
  SymDims sizes =
      common::broadcast(self.sym_sizes().first(self.dim() - 2), b.sym_sizes().first(b.dim() - 2));
  sizes.push_back(b.sym_size(-1));
  sizes.push_back(b.sym_size(-2));
  // Column by column in memory, as LAPACK leaves it for PyTorch.
  const auto turned = [&](const Tensor& tensor) { return ops.transpose(tensor, -2, -1); };
  const Tensor a = ops.widened(self);
  const Tensor x = ops.copy(turned(ops.empty(sizes, a.dtype(), nullopt, a.device())), b);
  if (has_data(x)) {
    substitute(ops, left ? a : turned(a), left ? x : turned(x), upper == left, unitriangular);
  }
  return ops.as(x, self.dtype());
}

}  // namespace

void define_solvers(const Definer& define) {
  define.composite(
      "linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True, "
      "bool unitriangular=False)",
      solve_triangular);
}

}  // namespace opyard::aten
