// Operators that go through each line of a tensor in turn: choosing by rank, and running totals.
#pragma once

#include <optional>

#include "common/output.hpp"

namespace opyard::common::rules {

// The first largest or smallest element of each line, and its index. NaN counts as either.
struct Extreme {
  const Tensor* input;
  size_t dim;
  bool keepdim;
  bool largest;

  std::array<Output<SymInt>, 2> outputs() const;
};

Extreme max_dim(const Tensor& self, int64_t dim, bool keepdim);
Extreme min_dim(const Tensor& self, int64_t dim, bool keepdim);

// The elements of each line in order, and their indices. NaN is the largest.
struct Ranking {
  const Tensor* input;
  size_t dim;
  bool descending;
  std::optional<SymInt> count;  // of the first to keep, among which equal ones come in any order
  bool sorted = true;

  std::array<Output<SymInt>, 2> outputs() const;
};

Ranking sort(const Tensor& self, std::optional<bool> stable, int64_t dim, bool descending);
Ranking topk(const Tensor& self, SymInt k, int64_t dim, bool largest, bool sorted);

struct Scan {
  const Tensor* input;
  size_t dim;
  DType dtype;  // of the result; the input is converted to it first
  bool multiplies;

  Output<SymInt> output() const { return {dtype, Dims<SymInt>(input->sym_sizes()), {}}; }
};

Scan cumsum(const Tensor& self, int64_t dim, std::optional<DType> dtype);
Scan cumprod(const Tensor& self, int64_t dim, std::optional<DType> dtype);

// The largest or smallest element so far, and the last index that has it. NaN counts as either.
struct RunningExtreme {
  const Tensor* input;
  size_t dim;
  bool largest;

  std::array<Output<SymInt>, 2> outputs() const;
};

RunningExtreme cummax(const Tensor& self, int64_t dim);
RunningExtreme cummin(const Tensor& self, int64_t dim);

// Gives a backend all of these operators.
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
