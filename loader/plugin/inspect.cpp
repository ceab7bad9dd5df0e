// The two processes exchange one JSON object a line. The parent sends a request. The helper sends
// {"opening": name} before it runs a plugin's code and {"opening": ""} after the last, so that the
// parent knows whom to blame, and ends with a report or an error. After a crash the parent starts
// over, and tells the new helper to leave that plugin alone.
#include "loader/plugin/inspect.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <opyard/cxx/devices.hpp>

#include "core/audit/audit.hpp"
#include "core/audit/json.hpp"
#include "core/support/abi.hpp"
#include "loader/plugin/locations.hpp"
#include "loader/plugin/stderr_log.hpp"
#include "loader/system/child_process.hpp"

namespace opyard::loader {
namespace {

using core::Json;
using core::PluginReport;
using core::PluginStatus;
using Seconds = std::chrono::duration<double>;

// For the helper's own work, which probe_timeout is not about.
constexpr Seconds kHelperPatience{300};

Json to_json(const PluginReport& plugin) {
  return {{"name", plugin.name},       {"source", plugin.source},
          {"path", plugin.path},       {"optional", plugin.optional},
          {"reason", plugin.reason},   {"status", to_string(plugin.status)},
          {"version", plugin.version}, {"device_types", plugin.device_types}};
}

PluginStatus status_in(const Json& json) {
  return core::enum_from_json<PluginStatus>(json.at("status"), core::kPluginStatusNames);
}

PluginReport plugin_from_json(const Json& json) {
  return {.name = json.at("name"),
          .source = json.at("source"),
          .path = json.at("path"),
          .optional = json.at("optional"),
          .status = status_in(json),
          .reason = json.at("reason"),
          .version = json.at("version"),
          .device_types = json.at("device_types")};
}

Json failure_from(const Ending& ending, Seconds timeout, const std::string& doing) {
  if (ending.kind == Ending::Kind::TimedOut) {
    return {{"status", to_string(PluginStatus::TimedOut)},
            {"reason", fmt::format("it was still {} after {:g} s in a child process. If it "
                                   "is only slow, raise probe_timeout.",
                                   doing, timeout.count())}};
  }
  return {{"status", to_string(PluginStatus::Crashed)},
          {"reason", fmt::format("it {} while {} in a child process. Report that to its "
                                 "vendor; a build for another CPU is one common cause.",
                                 ending.description, doing)}};
}

// Gives the helper's report, or else adds the plugin that brought it down to request["failures"].
// `file` is that of the only plugin to load, which the helper may have no way to find.
std::optional<Json> ask_helper(const ManifestSource& source, Json& request, Seconds timeout,
                               const std::string& file = {}, const std::string& workload = {}) {
  // Paths go as arguments, since they need not be UTF-8.
  ChildProcess helper(helper_program(), {source.name, source.folder.string(), file, workload});
  helper.send(core::to_text(request, -1));
  std::string opening;
  std::string doing;
  while (const auto line = helper.receive(opening.empty() ? kHelperPatience : timeout)) {
    Json message = Json::parse(*line, nullptr, false);
    if (message.contains("error")) throw Error(message.at("code"), message.at("error"));
    if (message.contains("opening")) {
      opening = message.at("opening");
      doing = message.value("doing", "loading");
    }
    if (message.contains("plugins")) {
      helper.receive(timeout);  // lets its plugins close
      return message;
    }
  }
  if (opening.empty() || request["failures"].contains(opening)) {
    core::fail(OY_PLUGIN_FAILED,
               "the helper process {} {}, though no plugin was loading. A plugin's own thread, or "
               "memory that one has damaged, can cause that: disable them in turn to find it.",
               helper_program().string(), helper.ending().description);
  }
  request["failures"][opening] = failure_from(helper.ending(), timeout, doing);
  return std::nullopt;
}

Json new_request(const ManifestSource& source, const std::string& only) {
  return {{"manifest", source.text},
          {"settings_of", source.plugin},
          {"only", only},
          {"failures", Json::object()}};
}

void start_type(const RuntimeRef& runtime, const std::string& type, Json& devices) {
  Device device = runtime.device(type);
  for (const int32_t count = device_count(runtime, device); device.index < count; ++device.index) {
    const oy_device_info info = DeviceRef(runtime, device).info();
    devices.push_back({{"device", to_string(runtime.host(), device)},
                       {"name", static_cast<const char*>(info.name)},
                       {"memory_bytes", info.memory_bytes}});
  }
}

Json start_devices(const ParentChannel& parent, core::Runtime& runtime) {
  Json started = Json::object();
  for (const PluginReport& plugin :
       runtime.read([](const core::Registry& registry) { return registry.deployment.plugins; })) {
    parent.send(core::to_text({{"opening", plugin.name}, {"doing", "starting its devices"}}, -1));
    Json devices = Json::array();
    std::string problem;
    for (const std::string& type : plugin.device_types) {
      try {
        start_type({&core::kHost, &runtime}, type, devices);
      } catch (const Error& error) {
        problem += (problem.empty() ? "" : "\n") + std::string(error.what());
      }
    }
    started[plugin.name] = {{"devices", devices}, {"problem", problem}};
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

Json answer(const ParentChannel& parent, const ManifestSource& source, const Json& request,
            const std::string& file, const std::string& workload_source, core::Runtime& runtime,
            Survey survey) {
  Manifest manifest = read_manifest(source, bundled_plugins_dir());
  const std::string only = request.at("only");
  if (!only.empty()) {
    std::erase_if(manifest.plugins, [&](const PluginEntry& entry) { return entry.name != only; });
    manifest.definitions.clear();
    // The parent has chosen to load this file, whatever the manifest says by now.
    if (manifest.plugins.empty()) manifest.plugins.push_back({only});
    use_file(manifest.plugins.front(), file);
    manifest.plugins.front().enabled = true;
  }
  load_plugins(runtime, manifest, [&](const PluginEntry& entry) -> std::optional<Failure> {
    if (request.value("on_any_cpu", false) && !entry.requires_cpu.empty()) {
      return Failure{PluginStatus::Skipped, "only some processors can load it."};
    }
    const Json& failures = request.at("failures");
    if (const auto known = failures.find(entry.name); known != failures.end()) {
      return Failure{status_in(*known), known->at("reason")};
    }
    parent.send(core::to_text({{"opening", entry.name}}, -1));
    return std::nullopt;
  });
  const Json started = request.contains("start") ? start_devices(parent, runtime) : Json::object();
  parent.send(core::to_text({{"opening", ""}}, -1));
  load_definitions(runtime, manifest);
  std::vector<core::Finding> more;
  if (request.contains("more")) more = core::audit_from_json(request.at("more"));
  Json workload;
  if (const auto asked = request.find("workload"); asked != request.end()) {
    workload = survey(
        runtime,
        {workload_source, asked->at("is_program"), asked->at("operators"), asked->at("device")},
        more);
  }
  return runtime.read([&](const core::Registry& registry) {
    if (registry.plugins.empty()) more.push_back(lack_of_plugins(source, manifest));
    Json report = core::audit_to_json(core::audit_with(registry, more));
    report["workload"] = workload;
    report["started"] = started;
    if (request.contains("inventory")) {
      report["inventory"] = core::inventory_to_json(core::take_inventory(registry));
    }
    report["plugins"] = Json::array();
    for (const PluginReport& plugin : registry.deployment.plugins) {
      report["plugins"].push_back(to_json(plugin));
    }
    return report;
  });
}

}  // namespace

Inspection inspect(const ManifestSource& source, const InspectionRequest& wanted) {
  const Manifest manifest = read_manifest(source, bundled_plugins_dir());
  const Seconds timeout(manifest.probe_timeout_seconds);
  Json request = new_request(source, "");
  if (wanted.start_devices) request["start"] = true;
  if (wanted.take_inventory) request["inventory"] = true;
  request["on_any_cpu"] = wanted.on_any_cpu;
  request["more"] = core::audit_to_json(wanted.findings);
  const std::optional<WorkloadRequest>& workload = wanted.workload;
  if (workload) {
    request["workload"] = {{"is_program", workload->is_program},
                           {"operators", workload->operators},
                           {"device", workload->device}};
  }
  std::optional<Json> report;
  while (!report)
    report = ask_helper(source, request, timeout, "", workload ? workload->source : "");
  Inspection inspection{.findings = core::audit_from_json(*report),
                        .passed_over = manifest.passed_over};
  inspection.workload = report->at("workload");
  if (wanted.take_inventory) {
    inspection.inventory = core::inventory_from_json(report->at("inventory"));
  }
  for (const Json& plugin : report->at("plugins")) {
    inspection.plugins.push_back(plugin_from_json(plugin));
  }
  for (const auto& [plugin, json] : report->at("started").items()) {
    StartedDevices& started = inspection.started[plugin];
    started.problem = json.at("problem");
    for (const Json& each : json.at("devices")) {
      started.devices.push_back({each.at("device"), each.at("name"), each.at("memory_bytes")});
    }
  }
  return inspection;
}

std::optional<Failure> probe(const ManifestSource& source, const PluginEntry& plugin,
                             double timeout_seconds) {
  if (!plugin.probe) return std::nullopt;
  Json request = new_request(source, plugin.name);
  if (ask_helper(source, request, Seconds(timeout_seconds), plugin.path)) return std::nullopt;
  const Json& failure = request.at("failures").at(plugin.name);
  return Failure{status_in(failure), failure.at("reason")};
}

int serve_inspection(const std::vector<std::string>& arguments, Survey survey) {
  ParentChannel parent;
  const Json request = Json::parse(parent.receive().value());
  // The parent reports what matters, so the log is for those who ask for it.
  const auto runtime =
      core::Runtime::create(std::getenv("OPYARD_LOG") != nullptr ? stderr_log() : nullptr);
  Json reply;
  try {
    ManifestSource source{request.at("manifest"), arguments.at(0), arguments.at(1)};
    source.plugin = request.at("settings_of");
    reply = answer(parent, source, request, arguments.at(2), arguments.at(3), *runtime, survey);
  } catch (const Error& error) {
    reply = {{"error", error.what()}, {"code", error.code()}};
  }
  parent.send(core::to_text(reply, -1));
  return 0;
}

}  // namespace opyard::loader
