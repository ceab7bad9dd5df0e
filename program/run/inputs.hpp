// Holds a run's inputs against what the program was exported for. No node does that.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "program/model/program.hpp"

namespace opyard::core::graph {

// By its name, its path or its name in the graph. Throws OY_NOT_FOUND, with the names that there
// are.
size_t find_input(const Program& program, std::string_view name);

// Puts the values in the program's order; those not given are unset. `names` may be null, and so
// may each of them, for a value that goes by position.
std::vector<oy_value> arrange_inputs(const Program& program, std::span<const oy_value> given,
                                     const char* const* names);

// Throws if, of `count` values with these names, one would go to one of several keywords by
// position. The file does not have their order among the model's parameters.
void require_keywords_by_name(const Program& program, size_t count, const char* const* names);

// Checks kinds, dtypes, sizes, ranges and guards. Only a baked-in value may be unset. Gives the
// values of the symbols.
Bindings check_inputs(const Program& program, std::span<const oy_value> arranged);

// "x: float32 [1..8, 16]".
std::string describe_input(const Program& program, const Input& input);

// Meta tensors and numbers like those of the export; unset where the value is baked in.
std::vector<Value> example_inputs(const Program& program);

}  // namespace opyard::core::graph
