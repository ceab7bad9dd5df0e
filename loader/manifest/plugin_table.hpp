#pragma once

#include "loader/manifest/checker.hpp"
#include "loader/manifest/manifest.hpp"

namespace opyard::loader {

// What one [plugins.NAME] table says. Without a `path` key, the file is still to be found.
PluginEntry read_plugin_table(const Node& table, Checker& checker);

std::vector<PluginOption> read_plugin_options(const Node& table, Checker& checker);

}  // namespace opyard::loader
