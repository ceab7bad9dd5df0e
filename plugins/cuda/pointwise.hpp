// Pointwise plans, for the operators that run one as a part of their work.
#pragma once

#include "common/pointwise/rules.hpp"
#include "cuda/cuda.hpp"

namespace opyard::cuda {

kernels::Map job_for(const common::rules::Pointwise& plan, const Tensor& out);

// The result is the destination of an in-place or out= call, if that will do.
Tensor evaluate(const Context& context, const Call& call, const common::rules::Pointwise& plan);

void compute(const Context& context, const Queue& queue, const common::rules::Pointwise& plan,
             const Tensor& out);

}  // namespace opyard::cuda
