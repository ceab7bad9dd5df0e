// Where a program's values would lie in the arena at the shapes of the export. A run plans in the
// same way, from the sizes that it sees, and adds the working memory of its kernels.
#pragma once

#include <map>

#include "core/tensor/placement.hpp"
#include "program/model/program.hpp"
#include "program/passes/catalog.hpp"

namespace opyard::core::graph {

struct MemoryPlan {
  std::map<ValueId, PlannedBlock> blocks;  // not of views, outputs, or sizes that depend on data
  size_t bytes = 0;
};

MemoryPlan plan_memory(Catalog& catalog, const Program& program);

}  // namespace opyard::core::graph
