// A lowered program as text and as JSON. The text's calls are in the language of patterns.
#pragma once

#include <string>

#include "program/model/program.hpp"
#include "program/passes/catalog.hpp"

namespace opyard::cli {

// The name is one of core::kDialectNames.
core::Dialect dialect_named(std::string_view name);

std::string listing_as_json(core::graph::Catalog& catalog, const core::graph::Program& program);
std::string listing_as_text(core::graph::Catalog& catalog, const core::graph::Program& program);

}  // namespace opyard::cli
