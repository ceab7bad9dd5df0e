// A deployment's manifest, read, merged and checked.
#pragma once

#include <opyard/autograd.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/support/policy.hpp"

namespace opyard::loader {

struct SourceFile;

struct OptionValue {
  std::variant<bool, int64_t, double, std::string, std::vector<OptionValue>> value;

  bool operator==(const OptionValue&) const = default;
};

// Nested tables are flattened, so a name may hold dots.
struct PluginOption {
  std::string name;
  OptionValue value;
  std::string source;
  std::shared_ptr<const SourceFile> file;  // from whose folder a relative path starts
};

// Every `source` below is "file:line".
struct PluginEntry {
  std::string name;
  std::string source;          // of its table, or of the plugin_dirs entry that found it
  std::filesystem::path path;  // absolute; empty if `unresolved`
  std::string unresolved;      // why no file could be named: an unset variable, an unknown name
  bool bundled = false;
  bool left_out = false;  // it would be bundled, but this build lacks it
  int32_t priority = 1;
  bool enabled = true;
  bool optional = false;
  bool probe = false;
  std::string sha256;  // in lower case; empty if not pinned
  std::vector<std::string> requires_cpu;
  std::vector<core::OperatorPattern> exclude;
  std::vector<PluginOption> options;
  core::CpuFallback cpu_fallback = core::CpuFallback::Warn;
};

// Puts this file in the place of whatever the plugin's name or table led to.
void use_file(PluginEntry& plugin, const std::filesystem::path& file);

// One line of a `definitions` file, not yet parsed.
struct DefinitionLine {
  std::string schema;
  std::string file;
  uint32_t line = 0;
};

// A rule of the manifest that had nothing to act on, such as a folder that is not there.
struct UnusedRule {
  std::string source;
  std::string message;
};

// Something in a plugin_dirs folder that is not loaded as a plugin.
struct PassedOver {
  std::filesystem::path path;
  std::string source;  // of the plugin_dirs entry
  std::string reason;
  bool hides_plugin = false;  // it is or holds one, which was probably meant to load

  std::string describe() const { return path.string() + " is passed over: " + reason; }
};

struct Manifest {
  std::vector<PluginEntry> plugins;  // drop-ins too, sorted by name
  std::vector<DefinitionLine> definitions;
  std::vector<core::Route> routes;
  std::vector<core::Allowance> allowances;
  std::vector<UnusedRule> unused_rules;
  std::vector<PassedOver> passed_over;
  std::vector<std::string> devices;
  core::CacheSettings cache;
  double probe_timeout_seconds = 10;
  oy_autograd_fallback autograd_fallback = OY_AUTOGRAD_ERROR;
};

// Gives the file of a plugin that is neither bundled nor a drop-in, or an empty path.
using PluginFinder = std::function<std::filesystem::path(const std::string& name)>;

// Looks in $OPYARD_INSTALLED_PLUGINS, which has a line "name=path" for each.
std::filesystem::path find_installed_plugin(const std::string& name);

// A manifest's own text, kept so that a helper process reads the same one even if it was a pipe.
struct ManifestSource {
  std::string text;
  std::string name;              // for messages: the path as it was given
  std::filesystem::path folder;  // absolute: what its paths are relative to; empty if it has none
  PluginFinder find_plugin = find_installed_plugin;
  std::filesystem::path file;  // absolute; empty if it cannot be read a second time
  // If it is set, the text is only this plugin's table, and `plugin_file` any file given beside it.
  std::string plugin;
  std::filesystem::path plugin_file;
};

// The given text, else the given file, else $OPYARD_MANIFEST, else the embedded default.
ManifestSource find_manifest(const std::optional<std::string>& path,
                             const std::optional<std::string>& text = std::nullopt);

// The file as it is now, or the same text.
ManifestSource read_again(const ManifestSource& source);

// For the keys of one [plugins.NAME] table. `file` is absolute, or empty.
ManifestSource settings_source(const std::string& plugin, const std::string& settings,
                               const std::filesystem::path& file);

// Opens no plugin. All of these throw OY_BAD_MANIFEST, with a line for each mistake.
Manifest read_manifest(const ManifestSource& source, const std::filesystem::path& bundled_dir);

}  // namespace opyard::loader
