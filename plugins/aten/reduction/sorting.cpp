// Sorting, and picking values by their rank.
#include <cmath>

#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

Pair sort(const Ops& ops, const Tensor& self, int64_t dim, bool descending) {
  return ops.sort.call<Pair>(self, false, dim, descending);
}

Tensor argsort(const Ops& ops, const Tensor& self, int64_t dim, bool descending) {
  return std::get<1>(sort(ops, self, dim, descending));
}

Tensor argsort_stable(const Ops& ops, const Tensor& self, bool stable, int64_t dim,
                      bool descending) {
  return std::get<1>(ops.sort.call<Pair>(self, stable, dim, descending));
}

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

}  // namespace

void define_sorting(const Definer& define) {
  define.composite(
      "sort(Tensor self, int dim=-1, bool descending=False) -> (Tensor values, Tensor indices)",
      sort, {kOut, "sort.values"});
  define.primitive(
      "sort.stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False) "
      "-> (Tensor values, Tensor indices)",
      {kOut, "sort.values_stable"});
  define.implicit("argsort(Tensor self, int dim=-1, bool descending=False)", argsort);
  define.implicit("argsort.stable(Tensor self, *, bool stable, int dim=-1, bool descending=False)",
                  argsort_stable, kOut);
  define.implicit("msort(Tensor self)", msort);
  define.primitive(
      "topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True) "
      "-> (Tensor values, Tensor indices)",
      {kOut, "topk.values"});
  define.composite("median(Tensor self)", median);
  define.composite(
      "median.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)",
      median_along);
}

}  // namespace opyard::aten
