// The p-norms of the differences between rows.
#pragma once

#include <optional>

#include "common/dtypes.hpp"
#include "common/output.hpp"

namespace opyard::common::rules {

struct Distances {
  const Tensor* left;
  const Tensor* right;  // null for each row of `left` against those after it
  double p;
  Dims<SymInt> sizes;

  Output<SymInt> output() const { return {left->dtype(), sizes, {}}; }
};

inline void check_norm(DType dtype, double p) {
  check_kind(dtype, kFloats);
  if (!(p >= 0)) fail(OY_INVALID_ARGUMENT, "'p' is {}, but must be 0 or more", Scalar(p));
}

inline SymIntList batch_of(const Tensor& rows) { return rows.sym_sizes().first(rows.dim() - 2); }

inline Distances cdist(const Tensor& x1, const Tensor& x2, double p,
                       std::optional<int64_t> compute_mode) {
  if (x1.dim() < 2 || x2.dim() < 2 || x1.sym_size(-1) != x2.sym_size(-1)) {
    fail(OY_INVALID_ARGUMENT,
         "the shapes are {} and {}, but must be [..., P, M] and [..., R, M], with rows of the same "
         "length",
         x1.sym_sizes(), x2.sym_sizes());
  }
  check_norm(x1.dtype(), p);
  if (x2.dtype() != x1.dtype()) {
    fail(OY_TYPE_MISMATCH, "'x2' is {}, but must be {} like 'x1'", x2.dtype(), x1.dtype());
  }
  if (compute_mode && (*compute_mode < 0 || *compute_mode > 2)) {
    fail(OY_INVALID_ARGUMENT, "'compute_mode' is {}, but must be 0, 1 or 2", *compute_mode);
  }
  Dims<SymInt> sizes = broadcast(batch_of(x1), batch_of(x2));
  sizes.push_back(x1.sym_size(-2));
  sizes.push_back(x2.sym_size(-2));
  return {&x1, &x2, p, sizes};
}

inline Distances pdist(const Tensor& self, double p) {
  if (self.dim() != 2) {
    fail(OY_INVALID_ARGUMENT, "the shape is {}, but must have 2 dimensions", self.sym_sizes());
  }
  check_norm(self.dtype(), p);
  const SymInt rows = self.sym_size(0);
  return {&self, nullptr, p, {times(rows, sym_max(rows - 1, 0)) / 2}};
}

template <class Registrar>
void plan_distances(const Registrar& kernels) {
  kernels.planned("_cdist_forward", cdist);
  kernels.planned("_pdist_forward", pdist);
}

}  // namespace opyard::common::rules
