#include "loader/plugin/notices.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace opyard::loader {

void log_status(const core::Runtime& runtime, const core::PluginReport& plugin) {
  runtime.log(OY_LOG_INFO, fmt::format("plugin \"{}\" ({}): {}", plugin.name, plugin.path,
                                       to_string(plugin.status)));
}

void warn_of_absence(const core::Runtime& runtime, const core::PluginReport& plugin) {
  runtime.log(OY_LOG_WARNING, describe_failure(plugin) + "\n  It is optional, and left out.");
}

// Calls would otherwise stay, unnoticed, on the kernels that they were meant to leave.
void warn_of_slips(const core::Runtime& runtime, const Manifest& manifest) {
  for (const PassedOver& each : manifest.passed_over) {
    if (each.hides_plugin) runtime.log(OY_LOG_WARNING, each.source + ": " + each.describe());
  }
  for (const core::Route& route : manifest.routes) {
    if (std::ranges::count(manifest.plugins, route.plugin, &PluginEntry::name) > 0) continue;
    runtime.log(OY_LOG_WARNING,
                fmt::format("{}: the route leads to \"{}\", which is not a plugin here.",
                            route.operators.source, route.plugin));
  }
}

}  // namespace opyard::loader
