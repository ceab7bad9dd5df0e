// Norms of vectors and matrices, and the distances that they measure.
#include <cmath>

#include "aten/definer.hpp"
#include "common/reduction/reductions.hpp"

namespace opyard::aten {
namespace {

Tensor norm_of(const Ops& ops, const Tensor& x, double p, IntList dims, bool keepdim) {
  const auto sum = [&](const Tensor& terms) { return ops.sum(terms, dims, keepdim, x.dtype()); };
  if (p == 0) return sum(ops.ne(x, ops.number(0)));
  const Tensor magnitudes = p == 2 ? x : ops.abs(x);
  if (std::isinf(p)) return (p > 0 ? ops.amax : ops.amin)(magnitudes, dims, keepdim);
  if (p == 1) return sum(magnitudes);
  return p == 2 ? ops.sqrt(sum(ops.mul(x, x))) : ops.pow(sum(ops.pow(magnitudes, p)), 1 / p);
}

Tensor norm_dims_dtype(const Ops& ops, const Tensor& self, const optional<Scalar>& p, IntList dims,
                       bool keepdim, DType dtype) {
  common::check_kind(dtype, common::kFloats);
  const Tensor x = ops.widened(ops.as(self, dtype));
  return ops.as(norm_of(ops, x, p.value_or(2).to<double>(), dims, keepdim), dtype);
}

Tensor norm_dims(const Ops& ops, const Tensor& self, const optional<Scalar>& p, IntList dims,
                 bool keepdim) {
  return norm_dims_dtype(ops, self, p, dims, keepdim, self.dtype());
}

Tensor norm_dtype(const Ops& ops, const Tensor& self, const optional<Scalar>& p, DType dtype) {
  return norm_dims_dtype(ops, self, p, {}, false, dtype);
}

Tensor norm(const Ops& ops, const Tensor& self, const Scalar& p) {
  return norm_dims(ops, self, p, {}, false);
}

Tensor vector_norm(const Ops& ops, const Tensor& self, const Scalar& ord, optional<IntList> dims,
                   bool keepdim, optional<DType> dtype) {
  common::check_kind(self.dtype(), common::kFloats);
  if (dtype && common::promote(self.dtype(), *dtype) != *dtype) {
    fail(OY_TYPE_MISMATCH, "'dtype' is {}, but must hold every {} of the input", *dtype,
         self.dtype());
  }
  if (ord.to<double>() < 0) rules::check_has_extreme(self, rules::dims_or_all(dims, self));
  return norm_dims_dtype(ops, self, ord, dims.value_or(IntList()), keepdim,
                         dtype.value_or(self.dtype()));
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

Tensor linalg_norm(const Ops& ops, const Tensor& self, const optional<Scalar>& ord,
                   optional<IntList> dims, bool keepdim, optional<DType> dtype) {
  const int64_t rank = dims ? std::ssize(*dims) : self.dim();
  if ((dims || ord) && rank != 1 && rank != 2) {
    fail(OY_INVALID_ARGUMENT, "a norm is taken over 1 or 2 dimensions, but here there are {}",
         rank);
  }
  if (!ord || rank == 1) return ops.vector_norm(self, ord.value_or(2), dims, keepdim, dtype);
  const DimList both{0, 1};
  return matrix_norm(ops, self, ord->to<double>(), dims.value_or(both.span()), keepdim, dtype);
}

// A `dim` of -1 stands for none.
Tensor norm_except_dim(const Ops& ops, const Tensor& v, int64_t pow, int64_t dim) {
  if (dim == -1) return ops.vector_norm(v, pow);
  const size_t kept = wrap_dim(dim, v);
  DimList others;
  for (int64_t other = 0; other < v.dim(); ++other) {
    if (static_cast<size_t>(other) != kept) others.push_back(other);
  }
  if (others.empty()) return ops.vector_norm(ops.unsqueeze(v, -1), pow, DimList{-1});
  return ops.vector_norm(v, pow, others, true);
}

Tensor weight_norm(const Ops& ops, const Tensor& v, const Tensor& g, int64_t dim) {
  const Tensor x = ops.widened(ops.contiguous(v));
  const Tensor scaled = ops.mul(x, ops.div(ops.widened(g), norm_except_dim(ops, x, 2, dim)));
  return ops.as(scaled, common::promote(v.dtype(), g.dtype()));
}

Tensor pairwise_distance(const Ops& ops, const Tensor& x1, const Tensor& x2, double p, double eps,
                         bool keepdim) {
  return ops.vector_norm(ops.add(ops.sub(x1, x2), ops.number(eps)), p, DimList{-1}, keepdim);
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

}  // namespace

void define_norms(const Definer& define) {
  define.composite("norm.Scalar(Tensor self, Scalar p=2)", norm, kOut);
  define.composite("norm.ScalarOpt_dim(Tensor self, Scalar? p, int[1] dim, bool keepdim=False)",
                   norm_dims, {kOut, "norm.out"});
  define.composite("norm.ScalarOpt_dtype(Tensor self, Scalar? p, *, ScalarType dtype)", norm_dtype,
                   kOut);
  define.composite(
      "norm.ScalarOpt_dim_dtype(Tensor self, Scalar? p, int[1] dim, bool keepdim, *, "
      "ScalarType dtype)",
      norm_dims_dtype, {kOut, "norm.dtype_out"});
  define.composite(
      "linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, *, "
      "ScalarType? dtype=None)",
      vector_norm, kOut);
  define.implicit(
      "linalg_norm(Tensor self, Scalar? ord=None, int[1]? dim=None, bool keepdim=False, *, "
      "ScalarType? dtype=None)",
      linalg_norm);

  define.implicit("norm_except_dim(Tensor v, int pow=2, int dim=0)", norm_except_dim);
  define.implicit("_weight_norm(Tensor v, Tensor g, int dim=0)", weight_norm);

  define.primitive("_cdist_forward(Tensor x1, Tensor x2, float p, int? compute_mode)", kOut);
  define.implicit("cdist(Tensor x1, Tensor x2, float p=2., int? compute_mode=None)",
                  Alias{"_cdist_forward"});
  define.primitive("_pdist_forward(Tensor self, float p=2.)", kOut);
  define.implicit("pdist(Tensor self, float p=2.)", Alias{"_pdist_forward"});
  define.implicit(
      "pairwise_distance(Tensor x1, Tensor x2, float p=2., float eps=9.9999999999999995e-07, "
      "bool keepdim=False)",
      pairwise_distance);
  define.implicit("cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08)",
                  cosine_similarity);
}

}  // namespace opyard::aten
