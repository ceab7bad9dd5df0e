// Fills a runtime from a manifest.
#pragma once

#include <string>
#include <vector>

#include "core/registry/runtime.hpp"
#include "loader/manifest/manifest.hpp"
#include "loader/plugin/staging.hpp"

namespace opyard::loader {

// For a new runtime. What becomes of each plugin is recorded there and returned, not thrown.
std::vector<ListedPlugin> load_plugins(core::Runtime& runtime, const Manifest& manifest,
                                       const Gate& gate);

// Comes after the plugins. Throws OY_BAD_MANIFEST for lines that are not schemas.
void load_definitions(core::Runtime& runtime, const Manifest& manifest);

// All that a program needs: reads the manifest, probes the plugins that ask for it, loads, and
// throws OY_PLUGIN_FAILED if a plugin that is not optional has failed.
core::Runtime::Handle deploy(const ManifestSource& source, core::Log::Sink sink);

}  // namespace opyard::loader
