// What loading tells the log.
#pragma once

#include "core/registry/runtime.hpp"
#include "loader/manifest/manifest.hpp"

namespace opyard::loader {

void log_status(const core::Runtime& runtime, const core::PluginReport& plugin);

// For an optional plugin that has failed.
void warn_of_absence(const core::Runtime& runtime, const core::PluginReport& plugin);

// Of routes that lead nowhere, and plugins that a drop-in folder hides.
void warn_of_slips(const core::Runtime& runtime, const Manifest& manifest);

}  // namespace opyard::loader
