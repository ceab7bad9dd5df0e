// The p-norms of the differences between rows.
#pragma once

#include <optional>

#include "common/output.hpp"

namespace opyard::common::rules {

struct Distances {
  const Tensor* left;
  const Tensor* right;  // null for each row of `left` against those after it
  double p;
  Dims<SymInt> sizes;

  Output<SymInt> output() const { return {left->dtype(), sizes, {}}; }
};

Distances cdist(const Tensor& x1, const Tensor& x2, double p, std::optional<int64_t> compute_mode);
Distances pdist(const Tensor& self, double p);

}  // namespace opyard::common::rules
