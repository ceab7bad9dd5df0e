// What a composite or a decomposition calls, as a pure graph.
#pragma once

#include <opyard/abstract.hpp>
#include <vector>

#include "program/passes/delegation/shown_graph.hpp"

namespace opyard::core::graph {

// One list of calls for each kernel of the operator that can be followed: composites first, and
// then decompositions. The calls read the outer one's arguments and give its results, and all other
// tensors in them are new and have labels. A kernel that writes, reads data or fills a tensor by
// hand cannot be followed.
std::vector<std::vector<ShownCall>> find_insides(Catalog& catalog, const FakeMode& mode,
                                                 const ShownCall& call, Labels& labels);

}  // namespace opyard::core::graph
