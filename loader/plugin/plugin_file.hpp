// From a manifest's entry to a plugin that is ready to open. Failures are OY_PLUGIN_FAILED, with a
// reason that reads on from "cannot load plugin X from PATH:".
#pragma once

#include <opyard/plugin.h>

#include <memory>
#include <string>
#include <vector>

#include "core/registry/owner.hpp"
#include "loader/manifest/manifest.hpp"
#include "loader/system/linking/shared_library.hpp"

namespace opyard::loader {

std::shared_ptr<SharedLibrary> map_plugin(const PluginEntry& entry);

// Asks for its descriptor, which comes back in this version's layout.
oy_plugin query_plugin(const SharedLibrary& file);

// From one of the lists in an oy_plugin, which may be null.
std::vector<std::string> option_names(const char* const* list);

// Refuses options that the plugin does not list.
core::PluginSettings settings_for(const PluginEntry& entry, const oy_plugin& plugin);

}  // namespace opyard::loader
