// Values by their rank, and totals that skip NaN or stay in logarithms.
#include <cmath>

#include "aten/derived/derived.hpp"

namespace opyard::aten::derived {
namespace {

using along::Pair;

Pair sorted(const Ops& ops, const Tensor& self, int64_t dim) {
  return ops.sort.call<Pair>(self, true, dim);
}

Tensor msort(const Ops& ops, const Tensor& self) { return std::get<0>(sorted(ops, self, 0)); }

// The lower of two middle values, or the first NaN. Those are sorted behind all numbers.
Pair median_along(const Ops& ops, const Tensor& self, int64_t dim, bool keepdim) {
  if (self.dim() > 0 && known_equal(self.sym_sizes()[wrap_dim(dim, self)], 0)) {
    fail(OY_INVALID_ARGUMENT, "dimension {} of shape {} is empty, so it has no median", dim,
         self.sym_sizes());
  }
  const Tensor is_number = ops.eq(self, self);
  const Tensor count = ops.sum(is_number, DimList{dim}, true);
  const Tensor middle = ops.div_mode(ops.sub(count, ops.number(1)), ops.number(2), "floor");
  const Tensor ranks = ops.where(ops.all(is_number, DimList{dim}, true), middle, count);
  const auto pick = [&](const Tensor& from) {
    const Tensor picked = ops.gather(from, dim, ranks);
    return keepdim ? picked : ops.squeeze(picked, dim);
  };
  const auto [values, places] = sorted(ops, self, dim);
  return {pick(values), pick(places)};
}

Tensor median(const Ops& ops, const Tensor& self) {
  if (known_equal(self.sym_numel(), 0)) {
    return ops.as(ops.scalar_tensor(NAN, DType::Float32, nullopt, self.device()), self.dtype());
  }
  return std::get<0>(ops.median.call<Pair>(ops.flattened(self), 0));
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

}  // namespace

void define_statistics(const Definers& define) {
  const Definer& fixed = define.fixed;
  fixed("median(Tensor self) -> Tensor", median);
  fixed("median.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
        median_along);
  fixed(
      "nansum(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> "
      "Tensor",
      nansum);
  fixed("logcumsumexp(Tensor self, int dim) -> Tensor", logcumsumexp, {.out = "logcumsumexp.out"});
  define.implicit("msort(Tensor self) -> Tensor", msort);
  define.implicit(
      "nanmean(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> "
      "Tensor",
      nanmean);
}

}  // namespace opyard::aten::derived
