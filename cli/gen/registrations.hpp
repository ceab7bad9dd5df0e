#pragma once

#include <string>

#include "cli/gen/plugin_plan.hpp"
#include "cli/gen/plugin_sources.hpp"

namespace opyard::cli::gen {

// The body of registrations.cpp: for each operator a wrapper that chooses its kernel, and for each
// namespace a function that registers those.
std::string registrations(const PluginPlan& plan, const SourceOptions& options);

}  // namespace opyard::cli::gen
