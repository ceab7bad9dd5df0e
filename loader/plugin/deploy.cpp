#include "loader/plugin/deploy.hpp"

#include <algorithm>

#include "loader/plugin/inspect.hpp"
#include "loader/plugin/live_deployment.hpp"
#include "loader/plugin/locations.hpp"
#include "loader/plugin/notices.hpp"

namespace opyard::loader {
namespace {

// Each plugin commits alone, so that its failure is its own.
void load_plugin(core::Runtime& runtime, ListedPlugin& plugin, const Gate& gate) {
  core::Transaction transaction(runtime);
  transaction.keep_all();
  stage_plugin(transaction, plugin, gate);
  try {
    transaction.commit_adding(plugin.report);
  } catch (const Error& error) {
    record_failure(plugin.report, error);
    transaction.drop_refused();
    transaction.commit_adding(plugin.report);
  }
}

void require_loaded(const core::Runtime& runtime, const std::vector<ListedPlugin>& plugins) {
  std::string failures;
  for (const ListedPlugin& plugin : plugins) {
    if (!plugin.report.has_failed()) continue;
    if (plugin.entry.optional) {
      warn_of_absence(runtime, plugin.report);
    } else {
      failures += (failures.empty() ? "" : "\n") + describe_failure(plugin.report);
    }
  }
  if (!failures.empty()) throw Error(OY_PLUGIN_FAILED, failures);
}

}  // namespace

std::vector<ListedPlugin> load_plugins(core::Runtime& runtime, const Manifest& manifest,
                                       const Gate& gate) {
  runtime.autograd_fallback = manifest.autograd_fallback;
  core::Transaction(runtime).commit(deployment_for(runtime, manifest));
  std::vector<ListedPlugin> plugins;
  plugins.reserve(manifest.plugins.size());
  for (const PluginEntry& entry : manifest.plugins) plugins.push_back({entry});
  std::ranges::sort(plugins, commits_before, &ListedPlugin::entry);
  for (ListedPlugin& plugin : plugins) {
    load_plugin(runtime, plugin, gate);
    log_status(runtime, plugin.report);
  }
  return plugins;
}

void load_definitions(core::Runtime& runtime, const Manifest& manifest) {
  core::Transaction transaction(runtime);
  transaction.keep_all();
  stage_definitions(transaction, manifest);
  transaction.commit(runtime.read([](const core::Registry& all) { return all.deployment; }));
}

core::Runtime::Handle deploy(const ManifestSource& source, core::Log::Sink sink) {
  Manifest manifest = read_manifest(source, bundled_plugins_dir());
  core::Runtime::Handle runtime = core::Runtime::create(std::move(sink));
  std::vector<ListedPlugin> plugins =
      load_plugins(*runtime, manifest, [&](const PluginEntry& entry) {
        return probe(source, entry, manifest.probe_timeout_seconds);
      });
  load_definitions(*runtime, manifest);
  require_loaded(*runtime, plugins);
  warn_of_slips(*runtime, manifest);
  runtime->loader_state =
      std::make_unique<LiveDeployment>(*runtime, source, std::move(manifest), std::move(plugins));
  return runtime;
}

}  // namespace opyard::loader
