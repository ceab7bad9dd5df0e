// Edits that change several things at once, made of those that a kernel has passed one by one.
#pragma once

#include <map>
#include <random>
#include <string>
#include <vector>

#include "cli/conform/variation/draft.hpp"

namespace opyard::cli::conform {

using EditsByPart = std::map<std::string, std::vector<Edit>>;  // by Edit::what

// Each has two or three changes.
std::vector<Edit> random_combinations(const EditsByPart& parts, size_t count,
                                      std::mt19937_64& random);

// Each setting with each other one, and with each change that may take a kernel down another path.
// Then a dtype of 16 bits with each of the other parts.
std::vector<Edit> likely_pairs(const EditsByPart& parts, std::mt19937_64& random);

// Changes as many settings as go together.
Edit all_settings(const Draft& base, const EditsByPart& parts, const Probe& probe,
                  std::mt19937_64& random);

}  // namespace opyard::cli::conform
