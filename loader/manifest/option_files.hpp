// The files that a plugin's options name. Only the plugin knows which of its options do.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "loader/manifest/manifest.hpp"

namespace opyard::loader {

struct OptionFile {
  std::string written;         // as in the manifest
  std::filesystem::path path;  // absolute
};

// The option's value, with each string made an absolute path by the manifest's rules. Both
// functions throw OY_PLUGIN_FAILED for a path that breaks those.
OptionValue with_absolute_paths(const PluginOption& option);

// Those of the entry's options that have one of these names.
std::vector<OptionFile> files_of_options(const PluginEntry& entry,
                                         std::span<const std::string> names);

}  // namespace opyard::loader
