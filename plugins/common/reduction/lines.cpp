#include "common/reduction/lines.hpp"

#include "common/reduction/reductions.hpp"
#include "common/strides.hpp"

namespace opyard::common::rules {
namespace {

std::array<Output<SymInt>, 2> values_and_indices(DType dtype, const Dims<SymInt>& sizes,
                                                 const Dims<SymInt>& strides = {}) {
  return {{{dtype, sizes, strides}, {DType::Int64, sizes, strides}}};
}

Extreme extreme_of(const Tensor& self, int64_t dim, bool keepdim, bool largest) {
  const size_t along = wrap_dim(dim, self);
  check_has_extreme(self, DimSet().set(along));
  return {&self, along, keepdim, largest};
}

Scan scan(const Tensor& self, int64_t dim, std::optional<DType> dtype, bool multiplies) {
  const Scan plan{&self, wrap_dim(dim, self), dtype.value_or(total_dtype(self.dtype())),
                  multiplies};
  check_kind(plan.dtype, self.dim() == 0 ? kAllKinds : kNumbers);
  return plan;
}

}  // namespace

std::array<Output<SymInt>, 2> Extreme::outputs() const {
  return values_and_indices(input->dtype(),
                            reduced_sizes(input->sym_sizes(), DimSet().set(dim), keepdim));
}

Extreme max_dim(const Tensor& self, int64_t dim, bool keepdim) {
  return extreme_of(self, dim, keepdim, true);
}

Extreme min_dim(const Tensor& self, int64_t dim, bool keepdim) {
  return extreme_of(self, dim, keepdim, false);
}

std::array<Output<SymInt>, 2> Ranking::outputs() const {
  Dims<SymInt> sizes(input->sym_sizes());
  if (!count)
    return values_and_indices(input->dtype(), sizes, preserved_strides<SymTensor>(*input));
  if (!sizes.empty()) sizes[dim] = *count;
  return values_and_indices(input->dtype(), sizes);
}

Ranking sort(const Tensor& self, std::optional<bool> /*stable*/, int64_t dim, bool descending) {
  return {&self, wrap_dim(dim, self), descending, std::nullopt};
}

Ranking topk(const Tensor& self, SymInt k, int64_t dim, bool largest, bool sorted) {
  const size_t along = wrap_dim(dim, self);
  const SymInt length = self.dim() == 0 ? SymInt(1) : self.sym_sizes()[along];
  if (k < 0 || k > length) {
    fail(OY_OUT_OF_RANGE, "'k' is {}, but must be from 0 to {} for dimension {} of the shape {}", k,
         length, along, self.sym_sizes());
  }
  check_kind(self.dtype(), kNumbers);
  return {&self, along, largest, k, sorted};
}

Scan cumsum(const Tensor& self, int64_t dim, std::optional<DType> dtype) {
  return scan(self, dim, dtype, false);
}

Scan cumprod(const Tensor& self, int64_t dim, std::optional<DType> dtype) {
  return scan(self, dim, dtype, true);
}

std::array<Output<SymInt>, 2> RunningExtreme::outputs() const {
  return values_and_indices(input->dtype(), Dims<SymInt>(input->sym_sizes()));
}

RunningExtreme cummax(const Tensor& self, int64_t dim) {
  return {&self, wrap_dim(dim, self), true};
}

RunningExtreme cummin(const Tensor& self, int64_t dim) {
  return {&self, wrap_dim(dim, self), false};
}

}  // namespace opyard::common::rules
