// nonzero, whose number of rows only the data can tell.
#pragma once

#include "common/output.hpp"

namespace opyard::common::rules {

// One row of indices for each of `count` elements. As in PyTorch, it is column-major.
template <class Size>
Output<Size> nonzero(const Tensor& self, Size count) {
  return {DType::Int64, {count, self.dim()}, {1, count}};
}

}  // namespace opyard::common::rules
