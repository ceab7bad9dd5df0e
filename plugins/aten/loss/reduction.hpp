// What all losses share: the `reduction` of their terms.
#pragma once

#include "aten/ops.hpp"

namespace opyard::aten {

enum Reduction : int64_t { kNoReduction, kMean, kSum };

inline Tensor reduced(const Ops& ops, const Tensor& terms, int64_t reduction) {
  if (reduction == kNoReduction) return terms;
  if (reduction != kMean && reduction != kSum) {
    fail(OY_INVALID_ARGUMENT, "'reduction' is {}, but must be 0 (none), 1 (mean) or 2 (sum)",
         reduction);
  }
  return (reduction == kMean ? ops.mean : ops.sum)(terms, nullopt);
}

}  // namespace opyard::aten
