// The same call in the same memory, which holds other values the second time.
#pragma once

#include <memory>
#include <vector>

#include "cli/conform/hazards/exercises.hpp"

namespace opyard::cli::conform {

std::vector<Exercise> refills_for(const std::shared_ptr<const Repertoire>& repertoire);

}  // namespace opyard::cli::conform
