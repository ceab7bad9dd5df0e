// Samples for an in-place or out= operator, from those of its functional form.
#pragma once

#include "cli/conform/plan.hpp"

namespace opyard::cli::conform {

// Empty if it has no such form, or if no samples are written for that.
std::vector<Sample> samples_from_functional_form(const Plan& plan, const core::Schema& schema,
                                                 int64_t most_elements);

}  // namespace opyard::cli::conform
