// Calls of a kernel from several threads at once.
#pragma once

#include <memory>

#include "cli/conform/hazards/exercises.hpp"

namespace opyard::cli::conform {

std::vector<Exercise> races_for(const std::shared_ptr<const Repertoire>& repertoire);

}  // namespace opyard::cli::conform
