#pragma once

#include <string>

#include "core/schema/schema.hpp"

namespace opyard::cli::lock {

// Why a call that was written for `before` may fail or mean something else with `after`; or
// nothing. Callers in C give keyword-only arguments by position too, so no argument may move.
std::string incompatibility(const core::Schema& before, const core::Schema& after);

}  // namespace opyard::cli::lock
