// Variances, norms and distances.
#include <cmath>

#include "aten/along/along.hpp"
#include "common/reduction/reductions.hpp"

namespace opyard::aten::along {
namespace {

namespace rules = common::rules;

Tensor finite_or(const Ops& ops, const Tensor& x, const Tensor& otherwise) {
  return ops.where(ops.eq(ops.sub(x, x), ops.number(0)), x, otherwise);
}

// A second mean takes the rounding error of the first off, so that a flat line has exactly its own
// value. Where the sum overflows, the line's first element stands for the first mean.
Tensor refined_mean(const Ops& ops, const Tensor& x, optional<IntList> dims) {
  Tensor rough = ops.mean(x, dims, true);
  if (x.is_symbolic() || x.numel() == 0) return rough;
  const common::DimSet reduced = rules::dims_or_all(dims, x);
  Tensor first = x;
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    if (reduced[dim]) first = ops.slice(first, dim, 0, 1);
  }
  const Tensor origin = finite_or(ops, rough, first);
  return finite_or(ops, ops.add(ops.mean(ops.sub(x, origin), dims, true), origin), rough);
}

// The variance, or its root, and the mean. Two passes keep a large mean from swamping it.
template <bool kRoot>
Pair spread_and_mean(const Ops& ops, const Tensor& self, optional<IntList> dims,
                     const optional<Scalar>& correction, bool keepdim) {
  common::check_kind(self.dtype(), common::kFloats);
  const SymInt count = rules::term_count(self.sym_sizes(), rules::dims_or_all(dims, self));
  const Tensor x = ops.widened(self);
  const Tensor mean = refined_mean(ops, x, dims);
  const Tensor deviations = ops.sub(x, mean);
  const Tensor squares = ops.sum(ops.mul(deviations, deviations), dims, keepdim);
  // A count that is a symbol belongs to a tensor without values, so any in its range will do.
  const double freedom = static_cast<double>(count.min()) - correction.value_or(1).to<double>();
  const Tensor variance = ops.div(squares, ops.number(std::max(freedom, 0.0)));
  return {ops.as(kRoot ? ops.sqrt(variance) : variance, self.dtype()),
          ops.as(ops.unsafe_view(mean, squares.sym_sizes()), self.dtype())};
}

template <bool kRoot>
Tensor spread(const Ops& ops, const Tensor& self, optional<IntList> dims,
              const optional<Scalar>& correction, bool keepdim) {
  return std::get<0>(spread_and_mean<kRoot>(ops, self, dims, correction, keepdim));
}

template <class R, Operator Ops::* kCorrected>
R unbiased_along(const Ops& ops, const Tensor& self, optional<IntList> dims, bool unbiased,
                 bool keepdim) {
  return (ops.*kCorrected).template call<R>(self, dims, unbiased ? 1 : 0, keepdim);
}

template <class R, Operator Ops::* kCorrected>
R unbiased_of_all(const Ops& ops, const Tensor& self, bool unbiased) {
  return unbiased_along<R, kCorrected>(ops, self, nullopt, unbiased, false);
}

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
    common::fail(OY_TYPE_MISMATCH, "'dtype' is {}, but must hold every {} of the input", *dtype,
                 self.dtype());
  }
  if (ord.to<double>() < 0) rules::check_has_extreme(self, rules::dims_or_all(dims, self));
  return norm_dims_dtype(ops, self, ord, dims.value_or(IntList()), keepdim,
                         dtype.value_or(self.dtype()));
}

// A `dim` of -1 stands for none.
Tensor norm_except_dim(const Ops& ops, const Tensor& v, int64_t pow, int64_t dim) {
  if (dim == -1) return ops.vector_norm(v, pow);
  const size_t kept = common::wrap_dim(dim, v);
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

Tensor cdist(const Ops& ops, const Tensor& x1, const Tensor& x2, double p, optional<int64_t> mode) {
  return ops.cdist(x1, x2, p, mode);
}

Tensor pdist(const Ops& ops, const Tensor& self, double p) { return ops.pdist(self, p); }

}  // namespace

void register_statistics(const Kernels& kernels) {
  const auto& fixed = kernels.explicit_autograd;
  fixed.kernel("var.correction", spread<false>);
  fixed.kernel("std.correction", spread<true>);
  fixed.kernel("var_mean.correction", spread_and_mean<false>);
  fixed.kernel("std_mean.correction", spread_and_mean<true>);
  fixed.kernel("linalg_vector_norm", vector_norm);
  fixed.kernel("norm.Scalar", norm);
  fixed.kernel("norm.ScalarOpt_dim", norm_dims);
  fixed.kernel("norm.ScalarOpt_dtype", norm_dtype);
  fixed.kernel("norm.ScalarOpt_dim_dtype", norm_dims_dtype);

  const auto& derived = kernels.implicit_autograd;
  derived.kernel("var", unbiased_of_all<Tensor, &Ops::var>);
  derived.kernel("var.dim", unbiased_along<Tensor, &Ops::var>);
  derived.kernel("std", unbiased_of_all<Tensor, &Ops::deviation>);
  derived.kernel("std.dim", unbiased_along<Tensor, &Ops::deviation>);
  derived.kernel("var_mean", unbiased_of_all<Pair, &Ops::var_mean>);
  derived.kernel("var_mean.dim", unbiased_along<Pair, &Ops::var_mean>);
  derived.kernel("std_mean", unbiased_of_all<Pair, &Ops::deviation_mean>);
  derived.kernel("std_mean.dim", unbiased_along<Pair, &Ops::deviation_mean>);
  derived.kernel("norm_except_dim", norm_except_dim);
  derived.kernel("_weight_norm", weight_norm);
  derived.kernel("cdist", cdist);
  derived.kernel("pdist", pdist);
}

}  // namespace opyard::aten::along
