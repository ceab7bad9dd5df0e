// What there is to check of a pattern that is bound to an operator.
#pragma once

#include "cli/conform/inputs.hpp"
#include "cli/conform/plan.hpp"

namespace opyard::cli::conform {

// The one that says what the operator means, or null.
const core::Kernel* first_pattern(const core::OperatorEntry& op);

// For a reference that is this pattern, each of whose calls rounds its result.
void allow_for_steps(Accuracy& accuracy, const core::Kernel& pattern, const Inputs& inputs);

// For a subject whose kernel is a pattern. A replacement is held against its pattern, and a further
// pattern against the first. Gives false if the operator's other rows cover it.
bool prepare_pattern(const core::Runtime& runtime, Subject& subject);

}  // namespace opyard::cli::conform
