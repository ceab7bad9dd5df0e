#pragma once

#include <string>

#include "program/model/program.hpp"
#include "program/passes/catalog.hpp"

namespace opyard::cli {

// A page that draws what a lowered program does in each run, coloured by who serves each node.
std::string graph_as_html(core::graph::Catalog& catalog, const core::graph::Program& program);

}  // namespace opyard::cli
