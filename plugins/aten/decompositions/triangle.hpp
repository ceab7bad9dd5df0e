#pragma once

#include "aten/ops.hpp"

namespace opyard::aten::decomposed {

// Sets the elements of each matrix that lie above the diagonal, which is counted as tril's is. It
// calls only fill_, twice for each bit of the size, so it needs neither indices nor a mask.
void fill_above(const Ops& ops, const Tensor& matrices, int64_t diagonal, const Scalar& value);

}  // namespace opyard::aten::decomposed
