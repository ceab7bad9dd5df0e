#pragma once

#include "program/model/program.hpp"
#include "program/passes/catalog.hpp"

namespace opyard::core::graph {

// Rewrites a program as loaded for the catalog's device. It computes nothing and starts no device:
// what can be computed at load only moves to Program::constants. Throws for a node that does not
// fit its operator.
void lower(Catalog& catalog, Program& program, Dialect target);

}  // namespace opyard::core::graph
