// What all losses share: the `reduction` of their terms.
#pragma once

#include "aten/derived/derived.hpp"

namespace opyard::aten::derived {

enum Reduction : int64_t { kNoReduction, kMean, kSum };

Tensor reduced(const Ops& ops, const Tensor& terms, int64_t reduction);

}  // namespace opyard::aten::derived
