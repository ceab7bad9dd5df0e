// Lets a program and its parts read one weight from the file whenever they need it, and yet hold it
// in memory only once, and only for as long as any of them or a delegate keeps its tensor.
#pragma once

#include <vector>

#include "core/registry/runtime.hpp"
#include "program/model/part.hpp"

namespace opyard::core::graph {

void share_weights_with_parts(Program& program);

// The part's weights on cpu. While they live, reading them again costs nothing.
std::vector<Weight> read_weights(const Part& part, Runtime& runtime);

}  // namespace opyard::core::graph
