#include "cli/conform/runtimes.hpp"

#include <algorithm>
#include <set>

#include "cli/report/usage_error.hpp"
#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "loader/plugin/deploy.hpp"
#include "loader/plugin/locations.hpp"
#include "loader/plugin/stderr_log.hpp"

namespace opyard::cli::conform {
namespace {

namespace fs = std::filesystem;
using loader::Manifest;
using loader::PluginEntry;

constexpr const char* kAddedHere = "the command line";

std::string name_in(const fs::path& file) {
  const std::string stem = file.stem();
  return stem.starts_with("lib") && stem.size() > 3 ? stem.substr(3) : stem;
}

PluginEntry* find_entry(Manifest& manifest, const std::string& name) {
  const auto entry = std::ranges::find(manifest.plugins, name, &PluginEntry::name);
  return entry != manifest.plugins.end() ? &*entry : nullptr;
}

// A new build of a listed plugin takes its place, and keeps its options.
std::string add_file(Manifest& manifest, const std::string& given) {
  std::error_code error;
  if (!fs::is_regular_file(given, error)) {
    throw UsageError(fmt::format("cannot read the plugin {}: {}.", given,
                                 error ? error.message() : "it is not a file"));
  }
  for (const PluginEntry& entry : manifest.plugins) {
    if (fs::equivalent(entry.path, given, error)) return entry.name;
  }
  PluginEntry* entry = find_entry(manifest, name_in(given));
  if (entry == nullptr) {
    entry = &manifest.plugins.emplace_back(PluginEntry{name_in(given), kAddedHere});
  }
  entry->path = fs::absolute(given);
  entry->unresolved = entry->sha256 = "";
  entry->enabled = true;
  return entry->name;
}

std::string add_by_name(Manifest& manifest, const std::string& name) {
  if (find_entry(manifest, name) != nullptr) return name;
  std::set<std::string> known;
  for (const PluginEntry& entry : manifest.plugins) known.insert(entry.name);
  std::error_code ignored;
  for (const auto& file : fs::directory_iterator(loader::bundled_plugins_dir(), ignored)) {
    if (file.path().extension() != ".so") continue;
    known.insert(name_in(file));
    if (name_in(file) != name) continue;
    manifest.plugins.push_back(
        {.name = name, .source = kAddedHere, .path = file, .bundled = true, .priority = 0});
    return name;
  }
  throw UsageError(fmt::format(
      "no plugin \"{}\" is in the manifest or bundled.{} There are {}. Name another manifest with "
      "--manifest, or give the path of a .so file.",
      name, core::did_you_mean(core::nearest_name(name, known)),
      core::list_in_words(std::vector(known.begin(), known.end()))));
}

}  // namespace

void load_runtimes(const Job& job, Plan& plan) {
  Manifest manifest = loader::read_manifest(job.manifest, loader::bundled_plugins_dir());
  const bool is_path = job.plugin.find('/') != std::string::npos || job.plugin.ends_with(".so");
  const std::string name =
      is_path ? add_file(manifest, job.plugin) : add_by_name(manifest, job.plugin);

  plan.deployment = core::Runtime::create(loader::stderr_log());
  // This process is a child already, so nothing needs a probe.
  loader::load_plugins(*plan.deployment, manifest, [](const PluginEntry&) { return std::nullopt; });
  loader::load_definitions(*plan.deployment, manifest);
  for (const core::PluginReport& plugin :
       plan.deployment->read([](const core::Registry& all) { return all.deployment.plugins; })) {
    if (plugin.name == name) plan.plugin = plugin;
    if (plugin.has_failed() && (plugin.name == name || !plugin.optional)) {
      throw Error(OY_PLUGIN_FAILED, describe_failure(plugin));
    }
  }
  if (plan.plugin.status != core::PluginStatus::Loaded) {
    core::fail(OY_PLUGIN_FAILED, "{}: plugin \"{}\" is not loaded: {}", plan.plugin.source, name,
               plan.plugin.reason);
  }
  // With more threads, the reference would spin on the cores that a driver's threads need.
  const char* bundled = "[plugins.aten]\n[plugins.cpu]\noptions.threads = 1\n[plugins.meta]";
  plan.bundled = loader::deploy({bundled, "the reference"}, loader::stderr_log());
}

}  // namespace opyard::cli::conform
