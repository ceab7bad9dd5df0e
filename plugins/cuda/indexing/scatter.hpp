// index_put, index_copy, index_add and the scatters.
#pragma once

#include "common/indexing/indexing.hpp"
#include "cuda/cuda.hpp"

namespace opyard::cuda {

// An in-place variant writes only the named elements, so updating a large cache costs little.
Tensor evaluate(const Context& context, const Call& call, const common::rules::Scatter& plan);

}  // namespace opyard::cuda
