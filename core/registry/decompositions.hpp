// Chooses, for each added device, the decompositions that serve what its kernels do not.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/registry/kernel.hpp"
#include "core/registry/keys.hpp"
#include "core/registry/operator_entry.hpp"

namespace opyard::core {

using Decompositions = std::vector<std::shared_ptr<const Kernel>>;

// What OperatorEntry::decompositions must be for each of `operators`, which are sorted by name. It
// depends only on what is registered. No choice leads back to its own operator, even by declines.
std::vector<Decompositions> choose_decompositions(std::span<OperatorEntry* const> operators,
                                                  const KeyLayout& layout);

bool are_same_choices(const Decompositions& a, const Decompositions& b);

// The names of the operators that a decomposition calls, sorted.
std::vector<std::string> names_of_needs(const Kernel& decomposition);

// The rule by which the plugin of an added device sends this operator to its fallback, or null.
const OperatorPattern* exclusion_on(const Key& device, const OperatorEntry& op);

}  // namespace opyard::core
