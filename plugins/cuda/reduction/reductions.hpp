// How long lines are cut into parts, so that a few of them still fill the GPU.
#pragma once

#include "cuda/reduction/lines.hpp"

namespace opyard::cuda {

// A multiple of Fold::kPartUnit.
int64_t part_length_for(int64_t lines, int64_t length, kernels::TeamSize team);

}  // namespace opyard::cuda
