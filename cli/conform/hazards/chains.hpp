// Calls of a kernel among other work, with no wait in between.
#pragma once

#include <memory>

#include "cli/conform/hazards/exercises.hpp"

namespace opyard::cli::conform {

// None unless the kernel is for an added device.
std::vector<Exercise> chains_for(const std::shared_ptr<const Repertoire>& repertoire);

}  // namespace opyard::cli::conform
