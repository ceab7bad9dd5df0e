// Variances and standard deviations.
#include "aten/definer.hpp"
#include "common/reduction/reductions.hpp"

namespace opyard::aten {
namespace {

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

}  // namespace

void define_variance(const Definer& define) {
  define.implicit("var(Tensor self, bool unbiased=True)", unbiased_of_all<Tensor, &Ops::var>);
  define.implicit("var.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False)",
                  unbiased_along<Tensor, &Ops::var>, {kOut, "var.out"});
  define.composite(
      "var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, "
      "bool keepdim=False)",
      spread<false>, kOut);
  define.implicit("std(Tensor self, bool unbiased=True)", unbiased_of_all<Tensor, &Ops::deviation>);
  define.implicit("std.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False)",
                  unbiased_along<Tensor, &Ops::deviation>, {kOut, "std.out"});
  define.composite(
      "std.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, "
      "bool keepdim=False)",
      spread<true>, kOut);

  define.implicit("var_mean(Tensor self, bool unbiased=True) -> (Tensor, Tensor)",
                  unbiased_of_all<Pair, &Ops::var_mean>);
  define.implicit(
      "var_mean.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) "
      "-> (Tensor, Tensor)",
      unbiased_along<Pair, &Ops::var_mean>);
  define.composite(
      "var_mean.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, "
      "bool keepdim=False) -> (Tensor, Tensor)",
      spread_and_mean<false>, kOut);
  define.implicit("std_mean(Tensor self, bool unbiased=True) -> (Tensor, Tensor)",
                  unbiased_of_all<Pair, &Ops::deviation_mean>);
  define.implicit(
      "std_mean.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) "
      "-> (Tensor, Tensor)",
      unbiased_along<Pair, &Ops::deviation_mean>);
  define.composite(
      "std_mean.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, "
      "bool keepdim=False) -> (Tensor, Tensor)",
      spread_and_mean<true>, kOut);
}

}  // namespace opyard::aten
