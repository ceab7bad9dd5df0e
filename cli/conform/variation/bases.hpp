// Chooses the few samples of a kernel that are worth varying.
#pragma once

#include "cli/conform/variation/draft.hpp"

namespace opyard::cli::conform {

// Indices of at most `count` drafts: first the plainest one that uses the most arguments, and then
// each time the one that is least like those before it.
std::vector<size_t> choose_bases(const std::vector<Draft>& drafts, size_t count);

}  // namespace opyard::cli::conform
