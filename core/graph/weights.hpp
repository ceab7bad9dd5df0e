#pragma once

#include <span>
#include <vector>

#include "core/dispatch/runtime.hpp"
#include "core/graph/program.hpp"

namespace opyard::core::graph {

enum class Access { ReadOnly, Writable };

// The weights on a device, sharing storages as they do in the program. Read-only ones on cpu are
// the program's own; all others are copies.
std::vector<Weight> place_weights(std::span<const Weight> weights, Runtime& runtime, Device device,
                                  Access access);

// For the storage of a mapped weight: its pages leave memory, until they are next read.
void drop_pages(const oy_storage& mapped);

}  // namespace opyard::core::graph
