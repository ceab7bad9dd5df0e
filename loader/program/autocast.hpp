// Writes out the casts of torch.autocast, which an exported program leaves implicit.
#pragma once

#include "core/graph/graph.hpp"

namespace opyard::loader {

// Appends to `nodes` the casts that `call` needs to give the dtype which the export recorded for
// its result, and lets it read those. So it needs neither the region's device nor its dtype.
void insert_autocasts(core::graph::Node& call, std::vector<core::graph::ValueInfo>& values,
                      std::vector<core::graph::Node>& nodes);

}  // namespace opyard::loader
