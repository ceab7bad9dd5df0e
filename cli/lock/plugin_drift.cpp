#include <fmt/core.h>

#include <algorithm>

#include "cli/lock/drift.hpp"

namespace opyard::cli::lock {
namespace {

using core::Finding;
using core::PluginReport;
using core::Severity;

std::string describe_change(const std::string* before, const std::string* after) {
  if (before == nullptr) return fmt::format("was not set, and is now {}", *after);
  return fmt::format("was {}, and is {}", *before, after != nullptr ? "now " + *after : "not set");
}

bool is_same(const std::string* before, const std::string* after) {
  return before != nullptr && after != nullptr && *before == *after;
}

bool is_left_out(const Snapshot& now, const std::string& plugin) {
  const PluginReport* report = find_in(now.reports, plugin);
  return report != nullptr && !report->has_failed() && !now.lock.plugins.contains(plugin);
}

// Priorities, routes and exclusions matter only through the winners, which are compared too. They
// are errors in themselves where the lock cannot show their effect.
class PluginComparer {
 public:
  PluginComparer(const LockFile& file, const Snapshot& now) : file_(file), now_(now) {
    for (const auto& [name, op] : now.lock.inventory.operators) {
      for (const core::BoundPattern& fusion : op.fusions) fusers_.insert(fusion.plugin);
    }
    for (const auto& [key, plugin] : now.lock.inventory.added_keys) key_adders_.insert(plugin);
  }

  std::vector<Finding> run() && {
    compare_manifest_settings();
    // One that fails here counts too, since it may load where the deployment runs.
    for (const auto& [name, report] : now_.reports) {
      if (file_.lock.plugins.contains(name) || is_left_out(now_, name)) continue;
      add(true, name, report.source, title_of(name) + " is new.");
    }
    for (const auto& [name, before] : file_.lock.plugins) {
      if (const LockedPlugin* after = find_in(now_.lock.plugins, name)) {
        compare_settings(name, before, *after);
        compare_priority(name, before, *after);
        if (file_.lock.is_from_first_release()) continue;
        compare_libraries(name, before, *after);
        compare_optional(name, before, *after);
      } else {
        report_absent(name);
      }
    }
    for (const std::string& pattern : names_in(file_.lock.routes, now_.lock.routes)) {
      compare_route(pattern);
    }
    return std::move(findings_);
  }

 private:
  Finding& add(bool fails, std::string plugin, std::string source, std::string message) {
    return findings_.emplace_back(Finding{.kind = core::FindingKind::LockDrift,
                                          .severity = fails ? Severity::Error : Severity::Note,
                                          .plugin = std::move(plugin),
                                          .source = std::move(source),
                                          .message = std::move(message)});
  }

  std::string title_of(const std::string& name) const {
    return fmt::format("the {} \"{}\"", now_.lock.is_of_torch() ? "package" : "plugin", name);
  }

  void report_absent(const std::string& name) {
    const PluginReport* report = find_in(now_.reports, name);
    const bool is_excused = is_left_out(now_, name);
    const std::string what = report == nullptr ? "is gone."
                             : is_excused      ? "is not checked: this opyard was built without it."
                                               : "is locked, but did not load: " + report->reason;
    add(!is_excused, name, file_.source_of({"plugins", name}), title_of(name) + ' ' + what);
  }

  // One that the file lacks is unrecorded, and no drift.
  void compare_manifest_settings() {
    for (const auto& [key, old] : file_.lock.settings) {
      const std::string* now = find_in(now_.lock.settings, key);
      if (is_same(&old, now)) continue;
      add(true, "", file_.source_of({"settings", key.substr(0, key.find('.'))}),
          key == kTorchSetting
              ? fmt::format("--torch {}.", describe_change(&old, now))
              : fmt::format("the manifest has changed: {} {}.", key, describe_change(&old, now)))
          .key = key;
    }
  }

  void compare_libraries(const std::string& name, const LockedPlugin& before,
                         const LockedPlugin& after) {
    for (const std::string& library : names_in(before.libraries, after.libraries)) {
      const std::string* old = find_in(before.libraries, library);
      const std::string* now = find_in(after.libraries, library);
      if (is_same(old, now)) continue;
      add(true, name, file_.source_of({"plugins", name, "libraries", library}),
          fmt::format("the plugin \"{}\" has changed: the hash of its library {} {}.", name,
                      library, describe_change(old, now)));
    }
  }

  // Optional plugins open last, so their layers run in another order.
  void compare_optional(const std::string& name, const LockedPlugin& before,
                        const LockedPlugin& after) {
    if (before.optional == after.optional) return;
    add(after.is_unopened() || (key_adders_.contains(name) && key_adders_.size() > 1), name,
        file_.source_of({"plugins", name, "optional"}),
        fmt::format("the plugin \"{}\" has changed: optional was {}, and is now {}.", name,
                    before.optional, after.optional));
  }

  void compare_settings(const std::string& name, const LockedPlugin& before,
                        const LockedPlugin& after) {
    for (const std::string& key : names_in(before.settings, after.settings)) {
      const std::string* old = find_in(before.settings, key);
      const std::string* now = find_in(after.settings, key);
      if (is_same(old, now)) continue;
      add(key != "exclude" || after.has_unseen_work(), name,
          file_.source_of({"plugins", name, key.substr(0, key.find('.'))}),
          fmt::format("{} has changed: {} {}.", title_of(name), key, describe_change(old, now)));
    }
  }

  void compare_priority(const std::string& name, const LockedPlugin& before,
                        const LockedPlugin& after) {
    if (before.priority == after.priority) return;
    std::string passed;
    for (const auto& [other, now] : now_.lock.plugins) {
      const LockedPlugin* old = find_in(file_.lock.plugins, other);
      const bool is_unseen = after.has_unseen_work() || now.has_unseen_work() ||
                             (fusers_.contains(name) && fusers_.contains(other)) ||
                             (key_adders_.contains(name) && key_adders_.contains(other));
      if (old != nullptr && other != name && is_unseen &&
          (before.priority <=> old->priority) != (after.priority <=> now.priority)) {
        passed = fmt::format(" That changes its rank beside \"{}\".", other);
      }
    }
    add(!passed.empty(), name, file_.source_of({"plugins", name, "priority"}),
        fmt::format("the plugin \"{}\" has changed: priority was {}, and is now {}.{}", name,
                    before.priority, after.priority, passed));
  }

  void compare_route(const std::string& pattern) {
    const std::string* old = find_in(file_.lock.routes, pattern);
    const std::string* now = find_in(now_.lock.routes, pattern);
    if (is_same(old, now)) return;
    const bool is_unseen = std::ranges::any_of(
        now_.lock.plugins, [](const auto& plugin) { return plugin.second.has_unseen_work(); });
    const auto target = [](const std::string* name) { return name ? to_toml(*name) : "no plugin"; };
    add(is_unseen, now != nullptr ? *now : *old, file_.source_of({"routes", pattern}),
        fmt::format("the route \"{}\" led to {}, and now leads to {}.", pattern, target(old),
                    target(now)))
        .op = pattern;
  }

  const LockFile& file_;
  const Snapshot& now_;
  std::set<std::string> fusers_;      // the plugins that bind patterns, which are tried by priority
  std::set<std::string> key_adders_;  // their layers and device types are ranked by priority
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> find_plugin_drift(const LockFile& file, const Snapshot& now) {
  return PluginComparer(file, now).run();
}

std::vector<Finding> find_drift(const LockFile& file, const Snapshot& now) {
  std::vector<Finding> findings = find_plugin_drift(file, now);
  for (Finding& finding : find_operator_drift(file, now.lock)) {
    if (!is_left_out(now, finding.plugin)) findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace opyard::cli::lock
