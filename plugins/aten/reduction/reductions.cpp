// Sums, means, products and extremes.
#include "common/reduction/reductions.hpp"

#include <cmath>

#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

Tensor sum(const Ops& ops, const Tensor& self, optional<DType> dtype) {
  return ops.sum(self, nullopt, false, dtype);
}

Tensor mean(const Ops& ops, const Tensor& self, optional<DType> dtype) {
  return ops.mean(self, nullopt, false, dtype);
}

Tensor nansum(const Ops& ops, const Tensor& self, optional<IntList> dims, bool keepdim,
              optional<DType> dtype) {
  if (!is_floating(self.dtype())) return ops.sum(self, dims, keepdim, dtype);
  return ops.sum(ops.where(ops.eq(self, self), self, ops.number(0)), dims, keepdim, dtype);
}

Tensor nanmean(const Ops& ops, const Tensor& self, optional<IntList> dims, bool keepdim,
               optional<DType> dtype) {
  const DType result = dtype.value_or(self.dtype());
  common::check_kind(self.dtype(), common::kFloats);
  common::check_kind(result, common::kFloats);
  const Tensor total =
      nansum(ops, ops.as(self, result), dims, keepdim, common::arithmetic_dtype(result));
  return ops.as(ops.div(total, ops.sum(ops.eq(self, self), dims, keepdim)), result);
}

Tensor logsumexp(const Ops& ops, const Tensor& self, IntList dims, bool keepdim) {
  const DType dtype = is_floating(self.dtype()) ? self.dtype() : common::kDefaultFloat;
  const Tensor x = ops.as(self, common::arithmetic_dtype(dtype));
  if (common::has_no_elements(x.sym_sizes())) {
    return ops.as(ops.log(ops.sum(x, dims, keepdim)), dtype);
  }
  // An infinite shift would give NaN.
  const Tensor largest = ops.amax(x, dims, true);
  const Tensor shift =
      ops.where(ops.eq(ops.abs(largest), ops.number(HUGE_VAL)), ops.number(0), largest);
  const Tensor sum = ops.sum(ops.exp(ops.sub(x, shift)), dims, keepdim);
  return ops.as(ops.add(ops.log(sum), ops.view(shift, sum.sym_sizes())), dtype);
}

Tensor count_along(const Ops& ops, const Tensor& self, IntList dims) {
  return ops.sum(ops.ne(self, ops.number(0)), dims);
}

Tensor count_nonzero(const Ops& ops, const Tensor& self, optional<int64_t> dim) {
  return count_along(ops, self, dim ? IntList(&*dim, 1) : IntList());
}

using Which = Operator Ops::*;

template <Which kReduction>
Tensor of_everything(const Ops& ops, const Tensor& self) {
  return (ops.*kReduction)(self);
}

template <Which kReduction>
Tensor of_one_dim(const Ops& ops, const Tensor& self, int64_t dim, bool keepdim) {
  return (ops.*kReduction)(self, IntList(&dim, 1), keepdim);
}

Pair aminmax(const Ops& ops, const Tensor& self, optional<int64_t> dim, bool keepdim) {
  const IntList dims = dim ? IntList(&*dim, 1) : IntList();
  return {ops.amin(self, dims, keepdim), ops.amax(self, dims, keepdim)};
}

template <Which kExtreme>
Tensor index_of(const Ops& ops, const Tensor& self, optional<int64_t> dim, bool keepdim) {
  common::check_kind(self.dtype(), common::kNumbers);
  if (dim) return std::get<1>((ops.*kExtreme).template call<Pair>(self, *dim, keepdim));
  rules::check_has_extreme(self, common::DimSet().set());
  const Tensor flat = ops.reshape(self, SymDims{self.sym_numel()});
  const Tensor index = std::get<1>((ops.*kExtreme).template call<Pair>(flat, 0));
  return keepdim ? ops.unsafe_view(index, SymDims(self.dim(), 1)) : index;
}

}  // namespace

void define_reductions(const Definer& define) {
  define.composite("sum(Tensor self, *, ScalarType? dtype=None)", sum, kOut);
  define.primitive(
      "sum.dim_IntList(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None)",
      {kOut, "sum.IntList_out"});
  define.composite("mean(Tensor self, *, ScalarType? dtype=None)", mean, {kOut, "mean.dtype_out"});
  define.primitive(
      "mean.dim(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None)",
      {kOut, "mean.out"});
  define.primitive("prod(Tensor self, *, ScalarType? dtype=None)", kOut);
  define.primitive(
      "prod.dim_int(Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None)",
      {kOut, "prod.int_out"});
  define.composite(
      "nansum(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None)",
      nansum);
  define.implicit(
      "nanmean(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None)",
      nanmean);
  define.composite("logsumexp(Tensor self, int[1] dim, bool keepdim=False)", logsumexp, kOut);
  define.composite("count_nonzero(Tensor self, int? dim=None)", count_nonzero);
  define.composite("count_nonzero.dim_IntList(Tensor self, int[] dim)", count_along);

  define.primitive("amax(Tensor self, int[1] dim=[], bool keepdim=False)", kOut);
  define.primitive("amin(Tensor self, int[1] dim=[], bool keepdim=False)", kOut);
  define.composite(
      "aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)",
      aminmax, kOut);
  define.composite("max(Tensor self)", of_everything<&Ops::amax>, {kOut, "max.unary_out"});
  define.primitive(
      "max.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
      {kOut, "max.dim_max(max, max_values)"});
  define.composite("min(Tensor self)", of_everything<&Ops::amin>, {kOut, "min.unary_out"});
  define.primitive(
      "min.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
      {kOut, "min.dim_min(min, min_indices)"});
  define.composite("argmax(Tensor self, int? dim=None, bool keepdim=False)", index_of<&Ops::max>,
                   kOut | kNoGradient);
  define.composite("argmin(Tensor self, int? dim=None, bool keepdim=False)", index_of<&Ops::min>,
                   kOut | kNoGradient);

  define.composite("any(Tensor self)", of_everything<&Ops::any>,
                   {kOut | kNoGradient, "any.all_out"});
  define.composite("any.dim(Tensor self, int dim, bool keepdim=False)", of_one_dim<&Ops::any>,
                   {kOut | kNoGradient, "any.out"});
  define.primitive("any.dims(Tensor self, int[]? dim=None, bool keepdim=False)",
                   kOut | kNoGradient);
  define.composite("all(Tensor self)", of_everything<&Ops::all>,
                   {kOut | kNoGradient, "all.all_out"});
  define.composite("all.dim(Tensor self, int dim, bool keepdim=False)", of_one_dim<&Ops::all>,
                   {kOut | kNoGradient, "all.out"});
  define.primitive("all.dims(Tensor self, int[]? dim=None, bool keepdim=False)",
                   kOut | kNoGradient);
}

}  // namespace opyard::aten
