#include "loader/plugin/live_deployment.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "loader/plugin/inspect.hpp"
#include "loader/plugin/locations.hpp"
#include "loader/plugin/log_sink_scope.hpp"
#include "loader/plugin/notices.hpp"
#include "loader/system/linking/shared_library.hpp"

namespace opyard::loader {
namespace {

using core::fail;
using core::PluginReport;
using core::PluginStatus;

[[noreturn]] void refuse(oy_code code, std::string_view reason) {
  fail(code, "{}\n  Nothing was changed.", reason);
}

// A hash that differs is left for the loading to report.
bool keeps_its_pin(const PluginEntry& entry) {
  try {
    check_hash(InputFile(entry.path), entry.sha256);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// Priority, exclusions and routes only choose among kernels, so they change under an open plugin.
bool can_stay_open(const ListedPlugin& present, const PluginEntry& next) {
  const PluginEntry& old = present.entry;
  const auto is_same = [](const PluginOption& a, const PluginOption& b) {
    return a.name == b.name && a.value == b.value;
  };
  const std::shared_ptr<const SharedLibrary> code = present.code.lock();
  return present.is_loaded() && !reason_not_to_try(next) && code != nullptr &&
         code->is_same_as(next.path) && next.cpu_fallback == old.cpu_fallback &&
         std::ranges::equal(next.options, old.options, is_same) &&
         keeps_option_files(present, next) &&
         (next.sha256.empty() || next.sha256 == old.sha256 || keeps_its_pin(next));
}

// The change has happened, and is not to be reported as failed for want of memory for a message.
template <class Tell>
void tell_if_possible(const Tell& tell) {
  try {
    tell();
  } catch (const std::bad_alloc&) {
    return;
  }
}

}  // namespace

// Whoever has the turn never waits for a call, so a kernel may wait for it.
class LiveDeployment::Turn {
 public:
  explicit Turn(LiveDeployment& deployment) : deployment_(deployment) {
    if (deployment.mutex_.is_held_by_this_thread()) refuse_nested();
    if (LogSinkScope::is_entered()) refuse_nested();
    deployment.mutex_.lock();
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { deployment_.mutex_.unlock(); }

  [[noreturn]] static void refuse_nested() {
    fail(OY_CONFLICT,
         "cannot change a runtime's plugins from inside their loading or unloading, as in a "
         "plugin's open() or close(), or from a log's sink. Do it once that has returned.");
  }

 private:
  LiveDeployment& deployment_;
};

LiveDeployment::LiveDeployment(core::Runtime& runtime, const ManifestSource& source,
                               Manifest manifest, std::vector<ListedPlugin> plugins)
    : runtime_(runtime),
      source_(std::make_shared<const ManifestSource>(source)),
      manifest_(std::move(manifest)),
      plugins_(std::move(plugins)) {
  for (ListedPlugin& plugin : plugins_) plugin.source = source_;
}

LiveDeployment& LiveDeployment::of(const core::Runtime& runtime) {
  if (runtime.loader_state == nullptr || runtime.is_closed()) Turn::refuse_nested();
  return dynamic_cast<LiveDeployment&>(*runtime.loader_state);
}

const ListedPlugin* LiveDeployment::find(const std::string& name) const {
  const auto is_named = [&](const ListedPlugin& plugin) { return plugin.entry.name == name; };
  const auto found = std::ranges::find_if(plugins_, is_named);
  return found != plugins_.end() ? &*found : nullptr;
}

const ListedPlugin& LiveDeployment::find_loaded(const std::string& name, const char* verb) const {
  if (const ListedPlugin* plugin = find(name)) {
    if (plugin->is_loaded()) return *plugin;
    fail(OY_NOT_FOUND, "cannot {} plugin \"{}\", which is not loaded: {}", verb, name,
         core::indent_rest(plugin->report.reason, "  "));
  }
  std::vector<std::string> loaded;
  for (const ListedPlugin& plugin : plugins_) {
    if (plugin.is_loaded()) loaded.push_back(plugin.entry.name);
  }
  std::ranges::sort(loaded);
  std::string advice = core::did_you_mean(core::nearest_name(name, loaded));
  if (advice.empty() && !loaded.empty()) advice = " It has " + core::list_in_words(loaded) + '.';
  fail(OY_NOT_FOUND, "cannot {} plugin \"{}\": the runtime has none of that name.{}", verb, name,
       advice);
}

ListedPlugin LiveDeployment::describe(const std::string& name,
                                      const std::optional<std::string>& path,
                                      const std::optional<std::string>& settings) const {
  if (path && path->empty()) {
    fail(OY_INVALID_ARGUMENT, "cannot load plugin \"{}\": its path is empty.", name);
  }
  const std::filesystem::path file = path ? std::filesystem::absolute(*path) : "";
  const ListedPlugin* listed = find(name);
  if (listed != nullptr && !settings) {
    ListedPlugin plugin = *listed;
    if (path) use_file(plugin.entry, file);
    plugin.entry.enabled = true;
    return plugin;
  }
  ManifestSource source = settings_source(name, settings.value_or(""), file);
  source.find_plugin = source_->find_plugin;
  if (listed != nullptr && !path && !listed->entry.bundled) source.plugin_file = listed->entry.path;
  PluginEntry entry = read_manifest(source, bundled_plugins_dir()).plugins.at(0);
  // New options for the same file must not lift its guards. The probe reads the pin from the text.
  if (listed != nullptr && !path) {
    entry.probe |= listed->entry.probe;
    if (entry.sha256.empty() && !listed->entry.sha256.empty()) {
      entry.sha256 = listed->entry.sha256;
      source.text.insert(0, fmt::format("sha256 = '{}'\n", entry.sha256));
    }
  }
  return {std::move(entry), std::make_shared<const ManifestSource>(std::move(source))};
}

LiveDeployment::Plan LiveDeployment::plan_with(Planned changed) const {
  Plan plan;
  for (const ListedPlugin& plugin : plugins_) {
    if (plugin.entry.name != changed.plugin.entry.name) plan.push_back({plugin});
  }
  plan.push_back(std::move(changed));
  return plan;
}

LiveDeployment::Planned LiveDeployment::plan_for(
    const PluginEntry& entry, std::shared_ptr<const ManifestSource> source) const {
  Planned planned{{entry, std::move(source)}};
  const ListedPlugin* present = find(entry.name);
  if (present != nullptr && can_stay_open(*present, entry)) {
    planned.plugin.code = present->code;
    planned.plugin.report = {entry.name, entry.source, entry.path.string(), entry.optional};
    planned.plugin.report.version = present->report.version;
    planned.plugin.report.file_options = present->report.file_options;
    planned.plugin.option_files = present->option_files;
    return planned;
  }
  planned.opens = true;
  // A bad upgrade must not cost the deployment a plugin that is serving, optional or not.
  planned.must_load = !entry.optional || (present != nullptr && present->is_loaded());
  return planned;
}

void LiveDeployment::load(const std::string& name, const std::optional<std::string>& path,
                          const std::optional<std::string>& settings) {
  const Turn turn(*this);
  ListedPlugin plugin = describe(name, path, settings);
  if (const std::optional<Failure> failure = reason_not_to_try(plugin.entry)) {
    refuse(OY_PLUGIN_FAILED, core::describe_failure({.name = name,
                                                     .source = plugin.entry.source,
                                                     .path = plugin.entry.path,
                                                     .reason = failure->reason}));
  }
  carry_out(plan_with({std::move(plugin), true, true}), manifest_);
}

void LiveDeployment::unload(const std::string& name) {
  const Turn turn(*this);
  ListedPlugin plugin = find_loaded(name, "unload");
  plugin.report.status = PluginStatus::Disabled;
  plugin.report.reason = "the program unloaded it.";
  carry_out(plan_with({std::move(plugin)}), manifest_);
}

void LiveDeployment::reload(const std::string& name) {
  const Turn turn(*this);
  carry_out(plan_with({find_loaded(name, "reload"), true, true}), manifest_);
}

void LiveDeployment::reload_manifest(const std::optional<std::string>& path,
                                     const std::optional<std::string>& text) {
  const Turn turn(*this);
  ManifestSource found = path || text ? find_manifest(path, text) : read_again(*source_);
  found.find_plugin = source_->find_plugin;
  const auto source = std::make_shared<const ManifestSource>(std::move(found));
  Manifest manifest = read_manifest(*source, bundled_plugins_dir());
  Plan plan;
  for (const PluginEntry& entry : manifest.plugins) plan.push_back(plan_for(entry, source));
  carry_out(std::move(plan), manifest, [&] {
    // The program may have chosen a mode since, which stands unless the manifest changes its own.
    if (manifest.autograd_fallback != manifest_.autograd_fallback) {
      runtime_.autograd_fallback = manifest.autograd_fallback;
    }
    source_ = source;
    manifest_ = std::move(manifest);
  });
  tell_if_possible([&] { warn_of_slips(runtime_, manifest_); });
}

void LiveDeployment::carry_out(Plan plan, const Manifest& manifest,
                               const std::function<void()>& adopt) {
  std::ranges::sort(plan, commits_before,
                    [](const Planned& each) -> const PluginEntry& { return each.plugin.entry; });
  core::Transaction transaction(runtime_);
  if (&manifest != &manifest_) stage_definitions(transaction, manifest);
  std::string failures;
  for (Planned& planned : plan) {
    ListedPlugin& plugin = planned.plugin;
    if (planned.opens) {
      stage_plugin(transaction, plugin, [&](const PluginEntry& entry) {
        return probe(*plugin.source, entry, manifest.probe_timeout_seconds);
      });
    } else if (plugin.is_loaded()) {
      transaction.keep(plugin.entry.name, plugin.entry.priority, plugin.entry.exclude);
    }
    if (planned.must_load && plugin.report.has_failed()) {
      failures += (failures.empty() ? "" : "\n") + describe_failure(plugin.report);
    }
  }
  if (!failures.empty()) refuse(OY_PLUGIN_FAILED, failures);

  std::vector<ListedPlugin> after(plan.size());
  const core::ForkDelay committing;
  commit(transaction, plan, manifest);
  tell_if_possible([&] { tell(plan); });
  std::ranges::transform(plan, after.begin(), [](Planned& each) { return std::move(each.plugin); });
  plugins_ = std::move(after);
  if (adopt) adopt();
}

void LiveDeployment::commit(core::Transaction& transaction, Plan& plan, const Manifest& manifest) {
  for (;; transaction.drop_refused()) {
    core::Deployment deployment = deployment_for(runtime_, manifest);
    for (const Planned& planned : plan) deployment.plugins.push_back(planned.plugin.report);
    try {
      return transaction.commit(std::move(deployment));
    } catch (const Error& error) {
      const auto refused = std::ranges::find_if(plan, [&](const Planned& each) {
        return each.plugin.entry.name == transaction.refused();
      });
      if (refused == plan.end()) refuse(OY_PLUGIN_FAILED, error.what());
      record_failure(refused->plugin.report, error);
      if (refused->must_load) refuse(OY_PLUGIN_FAILED, describe_failure(refused->plugin.report));
    }
  }
}

void LiveDeployment::tell(const Plan& plan) const {
  for (const ListedPlugin& old : plugins_) {
    const auto goes_on = [&](const Planned& each) {
      return each.plugin.entry.name == old.entry.name && each.plugin.is_loaded();
    };
    if (!old.is_loaded() || std::ranges::any_of(plan, goes_on)) continue;
    runtime_.log(OY_LOG_INFO,
                 fmt::format("plugin \"{}\" ({}): unloaded", old.report.name, old.report.path));
  }
  for (const Planned& planned : plan) {
    const PluginReport& report = planned.plugin.report;
    if (planned.opens) log_status(runtime_, report);
    if (planned.opens && report.has_failed()) warn_of_absence(runtime_, report);
  }
}

}  // namespace opyard::loader
