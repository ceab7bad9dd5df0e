// Small programs of random calls, with weights, views, state and sizes that vary.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "core/registry/runtime.hpp"
#include "program/model/program.hpp"

namespace opyard::cli::conform {

// The same seed gives the same program. Most of its calls are of `preferred` operators, as far as
// it can make such. Its values stay near 1, and none decides anything by how it is rounded.
core::graph::Program make_random_graph(core::Runtime& runtime, Device device, uint64_t seed,
                                       const std::set<std::string>& preferred);

// On cpu, and other ones for each run. The sizes vary too, if the program's can.
std::vector<Tensor> inputs_for_random_graph(const core::graph::Program& program, uint64_t seed,
                                            size_t run);

}  // namespace opyard::cli::conform
