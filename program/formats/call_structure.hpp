// How the exported model's Python arguments and result hold the graph's flat inputs and outputs.
#pragma once

#include "program/formats/json_tree.hpp"
#include "program/model/program.hpp"

namespace opyard::loader {

// Fills in the program's call structure, and where each input and each answer lies in it. `module`
// is the file's graph_module.
void read_call_structure(const JsonValue& module, core::graph::Program& program);

// Python's literal for a text, as a path holds it.
std::string quoted_key(std::string_view text);

}  // namespace opyard::loader
