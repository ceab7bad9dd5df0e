// The manifest's rules, and what became of each plugin, for errors and the audit.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/finding.hpp"
#include "core/support/policy.hpp"

namespace opyard::core {

struct Definition;

enum class PluginStatus { Loaded, Disabled, Skipped, Failed, Crashed, TimedOut };

inline constexpr std::array<std::string_view, 6> kPluginStatusNames = {
    "loaded", "disabled", "skipped", "failed", "crashed", "timed-out"};

inline std::string_view to_string(PluginStatus status) {
  return kPluginStatusNames.at(static_cast<size_t>(status));
}

struct PluginReport {
  std::string name;
  std::string source;  // where the manifest lists it
  std::string path;
  bool optional = false;
  PluginStatus status = PluginStatus::Loaded;
  std::string reason;
  bool lost_conflict = false;
  std::string version;
  std::vector<std::string> device_types;
  std::vector<std::string> file_options;  // as in oy_plugin

  bool has_failed() const { return status >= PluginStatus::Failed; }
};

struct Deployment {
  std::span<const Route> routes;  // from Registry::intern_routes()
  std::vector<Allowance> allowances;
  std::vector<std::string> devices;  // the choices for "auto"
  CacheSettings cache;
  std::vector<PluginReport> plugins;
  std::vector<Finding> findings;  // those that only loading can see
};

// `site.toml:14: cannot load plugin "npu" from /opt/libnpu.so:`, and the reason below.
std::string describe_failure(const PluginReport& plugin);

// For a line of the manifest's definitions whose operator is defined already.
Finding describe_redefinition(const Definition& line, const Definition& first);

// A line for each plugin that is listed but not loaded, to end an error about something missing.
std::string describe_absent_plugins(const Deployment& deployment);

}  // namespace opyard::core
