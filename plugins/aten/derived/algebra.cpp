// Products, solutions and norms of matrices and vectors.
#include <cmath>

#include "aten/derived/derived.hpp"

namespace opyard::aten::derived {
namespace {

// The experts of a mixture. An operand with 3 dimensions has a matrix for each group, and `offs`
// says where each group ends in one with 2. What lies beyond the last group gives zeros.
Tensor grouped_mm(const Ops& ops, const Tensor& self, const Tensor& mat2,
                  const OptionalTensor& offs, const OptionalTensor& bias,
                  optional<DType> out_dtype) {
  check_same_dtype(self, mat2);
  if (bias || out_dtype.value_or(self.dtype()) != self.dtype()) {
    fail(OY_NOT_IMPLEMENTED, "as in PyTorch, there can be no 'bias' and no other 'out_dtype'");
  }
  if (self.dim() == 3 && mat2.dim() == 3 && !offs) return ops.bmm(self, mat2);
  const Tensor& stacked = self.dim() == 3 ? self : mat2;
  if (std::min(self.dim(), mat2.dim()) != 2 || self.dim() + mat2.dim() > 5 || !offs ||
      offs->dim() != 1 || self.sym_size(-1) != mat2.sym_size(-2) ||
      (stacked.dim() == 3 && stacked.sym_size(0) != offs->sym_size(0))) {
    fail(OY_INVALID_ARGUMENT,
         "cannot multiply shapes {} and {} in groups: each needs 2 or 3 dimensions, the inner "
         "sizes must agree, and a matrix needs a vector 'offs' with the end of each group",
         self.sym_sizes(), mat2.sym_sizes());
  }
  SymDims sizes{self.sym_size(-2), mat2.sym_size(-1)};
  if (stacked.dim() == 2) sizes.insert(0, offs->sym_size(0));
  Tensor out = ops.zeros(sizes, self.dtype(), nullopt, self.device());
  if (!has_data(out)) return out;

  int64_t group = 0;
  int64_t start = 0;
  for (const int64_t end : ops.integers_in("offs", *offs)) {
    if (end < start) fail(OY_INVALID_ARGUMENT, "'offs' falls from {} to {}", start, end);
    const auto part = [&](const Tensor& tensor, int64_t dim) {
      return tensor.dim() == 3 ? ops.select(tensor, 0, group)
                               : ops.narrow(tensor, dim, start, end - start);
    };
    if (end > start) {
      const int64_t dim = self.dim() == 3 ? 1 : 0;
      ops.copy(part(out, dim), stacked.dim() == 2 ? ops.mm(part(self, 1), part(mat2, 0))
                                                  : ops.mm(part(self, 0), part(mat2, 1)));
    }
    start = end;
    ++group;
  }
  return out;
}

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

Tensor addmv(const Ops& ops, const Tensor& self, const Tensor& mat, const Tensor& vec,
             const Scalar& beta, const Scalar& alpha) {
  if (self.dim() > 1 || vec.dim() != 1) {
    fail(OY_INVALID_ARGUMENT, "'self' and 'vec' have shapes {} and {}, but must be vectors",
         self.sym_sizes(), vec.sym_sizes());
  }
  return ops.flattened(ops.addmm(ops.unsqueeze(self, -1), mat, ops.unsqueeze(vec, 1), beta, alpha));
}

Tensor tensordot(const Ops& ops, const Tensor& self, const Tensor& other, IntList dims_self,
                 IntList dims_other) {
  check_same_dtype(self, other);
  if (dims_self.size() != dims_other.size()) {
    fail(OY_INVALID_ARGUMENT, "the dimensions {} and {} must pair up", dims_self, dims_other);
  }
  SymDims summed;
  for (size_t i = 0; i < dims_self.size(); ++i) {
    const SymInt mine = self.sym_sizes()[indexed_dim(dims_self[i], self)];
    const SymInt theirs = other.sym_sizes()[indexed_dim(dims_other[i], other)];
    summed.append(common::broadcast<SymInt>({&mine, 1}, {&theirs, 1}).span());
  }
  SymDims sizes;
  const auto as_rows = [&](const Tensor& tensor, IntList dims) {
    const common::DimSet is_summed = common::wrap_dims(dims, tensor);
    DimList order;
    SymDims shape;
    for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
      if (is_summed[dim]) continue;
      order.push_back(dim);
      shape.push_back(tensor.sym_size(dim));
    }
    sizes.append(shape.span());
    const SymDims matrix{common::element_count(shape.span()), common::element_count(summed.span())};
    order.append(dims);
    shape.append(summed.span());
    return ops.reshape(ops.expand(ops.permute(tensor, order), shape), matrix);
  };
  const Tensor rows = as_rows(self, dims_self);
  const Tensor product = ops.mm(rows, ops.t(as_rows(other, dims_other)));
  return ops.unsafe_view(product, sizes);
}

Tensor trace(const Ops& ops, const Tensor& self) {
  common::check_kind(self.dtype(), common::kNumbers);
  if (self.dim() != 2) {
    fail(OY_INVALID_ARGUMENT, "the shape is {}, but must be that of a matrix", self.sym_sizes());
  }
  return ops.sum(ops.diagonal(self), nullopt);
}

Tensor cosine_similarity(const Ops& ops, const Tensor& x1, const Tensor& x2, int64_t dim,
                         double eps) {
  const DType dtype = common::result_type(x1, x2);
  common::check_kind(dtype, common::kFloats);
  if (eps < 0) fail(OY_INVALID_ARGUMENT, "'eps' is {}, but cannot be negative", Scalar(eps));
  const SymDims sizes = common::broadcast(x1.sym_sizes(), x2.sym_sizes());
  const IntList along(&dim, 1);
  const auto direction = [&](const Tensor& tensor) {
    const Tensor x = ops.expand(ops.as(tensor, common::arithmetic_dtype(dtype)), sizes);
    return ops.div(x, ops.clamp(ops.vector_norm(x, 2, along, true), eps));
  };
  return ops.as(ops.sum(ops.mul(direction(x1), direction(x2)), along), dtype);
}

// The largest or smallest sum of the magnitudes in a column, or in a row for an infinite `ord`.
Tensor matrix_norm(const Ops& ops, const Tensor& self, double ord, IntList dims, bool keepdim,
                   optional<DType> dtype) {
  if (std::abs(ord) != 1 && !std::isinf(ord)) {
    fail(std::abs(ord) == 2 ? OY_NOT_IMPLEMENTED : OY_INVALID_ARGUMENT,
         "'ord' is {}, but for a matrix must be None, 1, -1, inf or -inf", Scalar(ord));
  }
  const Tensor sums =
      ops.vector_norm(self, 1, dims.subspan(std::isinf(ord) ? 1 : 0, 1), true, dtype);
  if (ord > 0 && common::has_no_elements(sums.sym_sizes())) return ops.sum(sums, dims, keepdim);
  return (ord > 0 ? ops.amax : ops.amin)(sums, dims, keepdim);
}

Tensor norm(const Ops& ops, const Tensor& self, const optional<Scalar>& ord, optional<IntList> dims,
            bool keepdim, optional<DType> dtype) {
  const int64_t rank = dims ? std::ssize(*dims) : self.dim();
  if ((dims || ord) && rank != 1 && rank != 2) {
    fail(OY_INVALID_ARGUMENT, "a norm is taken over 1 or 2 dimensions, but here there are {}",
         rank);
  }
  if (!ord || rank == 1) return ops.vector_norm(self, ord.value_or(2), dims, keepdim, dtype);
  const DimList both{0, 1};
  return matrix_norm(ops, self, ord->to<double>(), dims.value_or(both.span()), keepdim, dtype);
}

}  // namespace

void define_algebra(const Definers& define) {
  define.fixed(
      "_grouped_mm(Tensor self, Tensor mat2, Tensor? offs=None, Tensor? bias=None, ScalarType? "
      "out_dtype=None) -> Tensor",
      grouped_mm);
  define.fixed(
      "linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True, bool "
      "unitriangular=False) -> Tensor",
      solve_triangular);
  define.fixed(
      "addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
      addmv, {"addmv_", "addmv.out"});
  define.fixed.alias("vdot(Tensor self, Tensor other) -> Tensor", "dot");
  define.fixed("trace(Tensor self) -> Tensor", trace);
  define.implicit(
      "tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor",
      tensordot);
  define.implicit("cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor",
                  cosine_similarity);
  define.implicit(
      "linalg_norm(Tensor self, Scalar? ord=None, int[1]? dim=None, bool keepdim=False, *, "
      "ScalarType? dtype=None) -> Tensor",
      norm);
  define.implicit.alias("linalg_matmul(Tensor self, Tensor other) -> Tensor", "matmul");
}

}  // namespace opyard::aten::derived
