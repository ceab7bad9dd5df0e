// The C++ that `opyard gen` writes.
#pragma once

#include <string>
#include <vector>

#include "cli/gen/generated_files.hpp"
#include "cli/gen/plugin_plan.hpp"
#include "cli/gen/selection.hpp"

namespace opyard::cli::gen {

struct SourceOptions {
  std::string plugin;  // an identifier, as is the key
  std::string key;
  bool has_stubs = false;
  bool has_entry = true;
};

// kernels.hpp, registrations.cpp and, if asked for, stubs.hpp.
std::vector<GeneratedFile> plugin_sources(const PluginPlan& plan, const SourceOptions& options);

// selection.hpp, for a plugin that is written by hand.
GeneratedFile selection_header(const Selection& selection);

}  // namespace opyard::cli::gen
