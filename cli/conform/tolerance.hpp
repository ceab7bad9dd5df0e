// How far a right kernel's floats may lie from the reference's. docs/conform.md gives the rules.
#pragma once

#include "cli/conform/inputs.hpp"
#include "cli/conform/numbers.hpp"

namespace opyard::cli::conform {

// The one with fewer digits. `other` counts only if it is a floating-point dtype.
DType narrower(DType floating, DType other);

// `wanted` is from widened(), and had that dtype. `knows_sensitivity` says whether the caller can
// add the sensitivities of its elements.
Tolerance tolerance_for(const Tensor& wanted, DType dtype, const Accuracy& accuracy,
                        bool knows_sensitivity);

}  // namespace opyard::cli::conform
