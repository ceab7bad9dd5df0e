#include "loader/plugin/inspect.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <opyard/cxx/devices.hpp>

#include "core/audit/audit.hpp"
#include "core/support/abi.hpp"
#include "loader/plugin/helper_messages.hpp"
#include "loader/plugin/locations.hpp"
#include "loader/plugin/stderr_log.hpp"
#include "loader/system/child_process.hpp"

namespace opyard::loader {
namespace {

using core::PluginReport;
using core::PluginStatus;
using Seconds = std::chrono::duration<double>;

// For the helper's own work, which probe_timeout is not about.
constexpr Seconds kHelperPatience{300};

Failure failure_from(const Ending& ending, Seconds timeout, const std::string& doing) {
  if (ending.kind == Ending::Kind::TimedOut) {
    return {PluginStatus::TimedOut,
            fmt::format("it was still {} after {:g} s in a child process. If it "
                        "is only slow, raise probe_timeout.",
                        doing, timeout.count())};
  }
  return {PluginStatus::Crashed,
          fmt::format("it {} while {} in a child process. Report that to its "
                      "vendor; a build for another CPU is one common cause.",
                      ending.description, doing)};
}

// Gives the helper's report, or else adds the plugin that brought it down to the request's
// failures, so that a new helper leaves it alone. `file` is that of the only plugin to load, which
// the helper may have no way to find.
std::optional<Inspection> ask_helper(const ManifestSource& source, HelperRequest& request,
                                     Seconds timeout, const std::string& file = {}) {
  const std::optional<WorkloadRequest>& workload = request.wanted.workload;
  ChildProcess helper(helper_program(), {source.name, source.folder.string(), file,
                                         workload ? workload->source : ""});
  helper.send(to_line(request));
  HelperReply last;
  while (const auto line = helper.receive(last.opening.empty() ? kHelperPatience : timeout)) {
    try {
      last = from_line<HelperReply>(*line);
    } catch (const std::exception&) {
      continue;  // a plugin has written to the channel
    }
    if (last.code) throw Error(*last.code, last.error);
    if (last.report) {
      helper.receive(timeout);  // lets its plugins close
      return std::move(last.report);
    }
  }
  if (last.opening.empty() || request.failures.contains(last.opening)) {
    core::fail(OY_PLUGIN_FAILED,
               "the helper process {} {}, though no plugin was loading. A plugin's own thread, or "
               "memory that one has damaged, can cause that: disable them in turn to find it.",
               helper_program().string(), helper.ending().description);
  }
  request.failures[last.opening] = failure_from(helper.ending(), timeout, last.doing);
  return std::nullopt;
}

void start_type(const RuntimeRef& runtime, const std::string& type,
                std::vector<DeviceReport>& devices) {
  Device device = runtime.device(type);
  for (const int32_t count = device_count(runtime, device); device.index < count; ++device.index) {
    const oy_device_info info = DeviceRef(runtime, device).info();
    devices.push_back({to_string(runtime.host(), device), static_cast<const char*>(info.name),
                       info.memory_bytes});
  }
}

std::map<std::string, StartedDevices> start_devices(const ParentChannel& parent,
                                                    core::Runtime& runtime) {
  std::map<std::string, StartedDevices> started;
  for (const PluginReport& plugin :
       runtime.read([](const core::Registry& registry) { return registry.deployment.plugins; })) {
    parent.send(to_line(HelperReply{plugin.name, "starting its devices"}));
    auto& [devices, problem] = started[plugin.name];
    for (const std::string& type : plugin.device_types) {
      try {
        start_type({&core::kHost, &runtime}, type, devices);
      } catch (const Error& error) {
        problem += (problem.empty() ? "" : "\n") + std::string(error.what());
      }
    }
  }
  return started;
}

// With nothing loaded there is nothing else to find, and an emptied manifest would pass for sound.
core::Finding lack_of_plugins(const ManifestSource& source, const Manifest& manifest) {
  return {.kind = core::FindingKind::NoKernel,
          .severity = core::Severity::Warning,
          .source = source.name,
          .message = fmt::format("{}, so the deployment can run no operator.",
                                 manifest.plugins.empty() ? "the manifest lists no plugin"
                                                          : "none of its plugins is loaded"),
          .suggestion = "List plugins as [plugins.NAME] tables, or put them in plugin_dirs."};
}

Inspection answer(const ParentChannel& parent, const ManifestSource& source,
                  const HelperRequest& request, const std::string& file, core::Runtime& runtime,
                  Survey survey) {
  const InspectionRequest& wanted = request.wanted;
  Manifest manifest = read_manifest(source, bundled_plugins_dir());
  const std::string& only = request.only;
  if (!only.empty()) {
    std::erase_if(manifest.plugins, [&](const PluginEntry& entry) { return entry.name != only; });
    manifest.definitions.clear();
    // The parent has chosen to load this file, whatever the manifest says by now.
    if (manifest.plugins.empty()) manifest.plugins.push_back({only});
    use_file(manifest.plugins.front(), file);
    manifest.plugins.front().enabled = true;
  }
  load_plugins(runtime, manifest, [&](const PluginEntry& entry) -> std::optional<Failure> {
    if (wanted.on_any_cpu && !entry.requires_cpu.empty()) {
      return Failure{PluginStatus::Skipped, "only some processors can load it."};
    }
    if (request.failures.contains(entry.name)) return request.failures.at(entry.name);
    parent.send(to_line(HelperReply{entry.name}));
    return std::nullopt;
  });
  Inspection report;
  if (wanted.start_devices) report.started = start_devices(parent, runtime);
  parent.send(to_line(HelperReply{}));
  load_definitions(runtime, manifest);
  std::vector<core::Finding> more = wanted.findings;
  if (wanted.workload) report.workload = survey(runtime, *wanted.workload, more);
  return runtime.read([&](const core::Registry& registry) {
    if (registry.plugins.empty()) more.push_back(lack_of_plugins(source, manifest));
    report.findings = core::audit_with(registry, more);
    if (wanted.take_inventory) report.inventory = core::take_inventory(registry);
    report.plugins = registry.deployment.plugins;
    return std::move(report);
  });
}

}  // namespace

Inspection inspect(const ManifestSource& source, const InspectionRequest& wanted) {
  const Manifest manifest = read_manifest(source, bundled_plugins_dir());
  HelperRequest request{.manifest = source.text, .settings_of = source.plugin, .wanted = wanted};
  std::optional<Inspection> report;
  while (!report) report = ask_helper(source, request, Seconds(manifest.probe_timeout_seconds));
  report->passed_over = manifest.passed_over;
  return std::move(*report);
}

std::optional<Failure> probe(const ManifestSource& source, const PluginEntry& plugin,
                             double timeout_seconds) {
  if (!plugin.probe) return std::nullopt;
  HelperRequest request{.manifest = source.text, .settings_of = source.plugin, .only = plugin.name};
  if (ask_helper(source, request, Seconds(timeout_seconds), plugin.path)) return std::nullopt;
  return request.failures.at(plugin.name);
}

int serve_inspection(const std::vector<std::string>& arguments, Survey survey) {
  ParentChannel parent;
  auto request = from_line<HelperRequest>(parent.receive().value());
  if (request.wanted.workload) request.wanted.workload->source = arguments.at(3);
  // The parent reports what matters, so the log is for those who ask for it.
  const auto runtime =
      core::Runtime::create(std::getenv("OPYARD_LOG") != nullptr ? stderr_log() : nullptr);
  HelperReply reply;
  try {
    ManifestSource source{request.manifest, arguments.at(0), arguments.at(1)};
    source.plugin = request.settings_of;
    reply.report = answer(parent, source, request, arguments.at(2), *runtime, survey);
  } catch (const Error& error) {
    reply = {.code = error.code(), .error = error.what()};
  }
  parent.send(to_line(reply));
  return 0;
}

}  // namespace opyard::loader
