// Whether a pattern fits its operator, and the operators that it calls.
#pragma once

#include <string>

#include "core/ir/pattern.hpp"
#include "core/registry/registry.hpp"

namespace opyard::core {

// Why the pattern cannot stand for an operator of this schema, or nothing.
std::string objection_to(const Pattern& pattern, const Schema& schema);

// Throws unless each call fits an operator that is defined. Needs the runtime's lock.
void require_callable(const Registry& registry, const Pattern& pattern);

// The parameter that an argument of a fragment's call is for, or null.
const Parameter* parameter_for(const graph::Node& call, size_t argument, const Schema& schema);

}  // namespace opyard::core
