// Writes out the casts of torch.autocast, which an exported program leaves implicit. This is
// PyTorch's own policy, and needs no shape rules. Lowering finds whatever casts are still missing.
#pragma once

#include <optional>
#include <span>

#include "core/ir/graph.hpp"
#include "program/formats/json_tree.hpp"

namespace opyard::loader {

// The dtype that a region rounds to, or nothing where autocast is off.
using Autocast = std::optional<DType>;

// What holds inside a wrap_with_autocast that has these five or more arguments.
Autocast autocast_within(std::span<const JsonValue> arguments, Autocast outside);

// Appends to `nodes` the casts that `call` gets in a region of `dtype`, and lets it read those.
void insert_autocasts(core::graph::Node& call, DType dtype,
                      std::vector<core::graph::ValueInfo>& values,
                      std::vector<core::graph::Node>& nodes);

}  // namespace opyard::loader
