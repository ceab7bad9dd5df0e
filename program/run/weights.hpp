#pragma once

#include <span>
#include <vector>

#include "core/registry/runtime.hpp"
#include "program/model/program.hpp"

namespace opyard::core::graph {

enum class Access { ReadOnly, Writable };

// The weights on a device, sharing storages as they do in the program. Those that are still in
// their file are read, unless the device is meta. Read-only ones on cpu are not copied.
std::vector<Weight> place_weights(std::span<const Weight> weights, Runtime& runtime, Device device,
                                  Access access);

// For weights on cpu that are only kept to be copied, such as an empty key/value cache. Their
// content stays the same, but its stretches of zeros no longer take memory.
void release_zeros(std::span<const Weight> weights);

}  // namespace opyard::core::graph
