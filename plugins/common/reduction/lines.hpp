// Operators that go through each line of a tensor in turn: choosing by rank, and running totals.
#pragma once

#include <optional>

#include "common/output.hpp"
#include "common/reduction/reductions.hpp"
#include "common/strides.hpp"

namespace opyard::common::rules {

inline std::array<Output<SymInt>, 2> values_and_indices(DType dtype, const Dims<SymInt>& sizes,
                                                        const Dims<SymInt>& strides = {}) {
  return {{{dtype, sizes, strides}, {DType::Int64, sizes, strides}}};
}

// The first largest or smallest element of each line, and its index. NaN counts as either.
struct Extreme {
  const Tensor* input;
  size_t dim;
  bool keepdim;
  bool largest;

  std::array<Output<SymInt>, 2> outputs() const {
    return values_and_indices(input->dtype(),
                              reduced_sizes(input->sym_sizes(), DimSet().set(dim), keepdim));
  }
};

inline Extreme extreme_of(const Tensor& self, int64_t dim, bool keepdim, bool largest) {
  const size_t along = wrap_dim(dim, self);
  check_has_extreme(self, DimSet().set(along));
  return {&self, along, keepdim, largest};
}

inline Extreme max_dim(const Tensor& self, int64_t dim, bool keepdim) {
  return extreme_of(self, dim, keepdim, true);
}

inline Extreme min_dim(const Tensor& self, int64_t dim, bool keepdim) {
  return extreme_of(self, dim, keepdim, false);
}

// The elements of each line in order, and their indices. NaN is the largest.
struct Ranking {
  const Tensor* input;
  size_t dim;
  bool descending;
  std::optional<SymInt> count;  // of the first to keep, among which equal ones come in any order
  bool sorted = true;

  std::array<Output<SymInt>, 2> outputs() const {
    Dims<SymInt> sizes(input->sym_sizes());
    if (!count) {
      return values_and_indices(input->dtype(), sizes, preserved_strides<SymTensor>(*input));
    }
    if (!sizes.empty()) sizes[dim] = *count;
    return values_and_indices(input->dtype(), sizes);
  }
};

inline Ranking sort(const Tensor& self, std::optional<bool> /*stable*/, int64_t dim,
                    bool descending) {
  return {&self, wrap_dim(dim, self), descending, std::nullopt};
}

inline Ranking topk(const Tensor& self, SymInt k, int64_t dim, bool largest, bool sorted) {
  const size_t along = wrap_dim(dim, self);
  const SymInt length = self.dim() == 0 ? SymInt(1) : self.sym_sizes()[along];
  if (k < 0 || k > length) {
    fail(OY_OUT_OF_RANGE, "'k' is {}, but must be from 0 to {} for dimension {} of the shape {}", k,
         length, along, self.sym_sizes());
  }
  check_kind(self.dtype(), kNumbers);
  return {&self, along, largest, k, sorted};
}

struct Scan {
  const Tensor* input;
  size_t dim;
  DType dtype;  // of the result; the input is converted to it first
  bool multiplies;

  Output<SymInt> output() const { return {dtype, Dims<SymInt>(input->sym_sizes()), {}}; }
};

inline Scan scan(const Tensor& self, int64_t dim, std::optional<DType> dtype, bool multiplies) {
  const Scan plan{&self, wrap_dim(dim, self), dtype.value_or(total_dtype(self.dtype())),
                  multiplies};
  check_kind(plan.dtype, self.dim() == 0 ? kAllKinds : kNumbers);
  return plan;
}

inline Scan cumsum(const Tensor& self, int64_t dim, std::optional<DType> dtype) {
  return scan(self, dim, dtype, false);
}

inline Scan cumprod(const Tensor& self, int64_t dim, std::optional<DType> dtype) {
  return scan(self, dim, dtype, true);
}

// The largest or smallest element so far, and the last index that has it. NaN counts as either.
struct RunningExtreme {
  const Tensor* input;
  size_t dim;
  bool largest;

  std::array<Output<SymInt>, 2> outputs() const {
    return values_and_indices(input->dtype(), Dims<SymInt>(input->sym_sizes()));
  }
};

inline RunningExtreme cummax(const Tensor& self, int64_t dim) {
  return {&self, wrap_dim(dim, self), true};
}

inline RunningExtreme cummin(const Tensor& self, int64_t dim) {
  return {&self, wrap_dim(dim, self), false};
}

template <class Registrar>
void plan_lines(const Registrar& kernels) {
  kernels.planned("max.dim", max_dim);
  kernels.planned("min.dim", min_dim);
  kernels.planned("sort.stable", sort);
  kernels.planned("topk", topk);
  kernels.planned("cumsum", cumsum);
  kernels.planned("cumprod", cumprod);
  kernels.planned("cummax", cummax);
  kernels.planned("cummin", cummin);
}

}  // namespace opyard::common::rules
