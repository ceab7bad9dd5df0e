#include <fmt/core.h>

#include "cli/commands/commands.hpp"
#include "cli/report/output.hpp"
#include "core/support/json.hpp"
#include "core/support/text.hpp"
#include "core/tensor/device_names.hpp"
#include "loader/plugin/inspect.hpp"

namespace opyard::cli {
namespace {

using core::Json;
using core::PluginReport;
using loader::DeviceReport;
using loader::Inspection;

std::vector<std::string> names_of(const std::vector<DeviceReport>& devices) {
  std::vector<std::string> names;
  names.reserve(devices.size());
  for (const DeviceReport& each : devices) names.push_back(each.device);
  return names;
}

Json to_json(const Inspection& inspection) {
  Json list = Json::list();
  for (const PluginReport& plugin : inspection.plugins) {
    const loader::StartedDevices& started = inspection.started.at(plugin.name);
    Json details = Json::object();
    for (const DeviceReport& each : started.devices) {
      details.set(each.device,
                  Json::object({{"name", each.name}, {"memory_bytes", each.memory_bytes}}));
    }
    list.add(Json::object({{"name", plugin.name},
                           {"status", to_string(plugin.status)},
                           {"reason", plugin.reason + started.problem},
                           {"devices", names_of(started.devices)},
                           {"device_info", details},
                           {"optional", plugin.optional},
                           {"version", plugin.version},
                           {"path", plugin.path},
                           {"source", plugin.source}}));
  }
  Json passed_over = Json::list();
  for (const loader::PassedOver& each : inspection.passed_over) {
    passed_over.add(Json::object(
        {{"path", each.path.string()}, {"source", each.source}, {"reason", each.reason}}));
  }
  return Json::report({{"plugins", list}, {"passed_over", passed_over}});
}

std::string remarks_on(const PluginReport& plugin, const loader::StartedDevices& started) {
  if (plugin.has_failed()) return describe_failure(plugin) + '\n';
  if (!plugin.reason.empty()) {
    return fmt::format("{}: plugin \"{}\" is not loaded: {}\n", plugin.source, plugin.name,
                       plugin.reason);
  }
  std::string text;
  for (const DeviceReport& each : started.devices) {
    if (each.device.starts_with(each.name) && each.memory_bytes == 0) continue;
    text += fmt::format("{} is {}", each.device, core::printable_line(each.name));
    if (each.memory_bytes > 0) text += fmt::format(", with {} MiB", each.memory_bytes >> 20U);
    text += '\n';
  }
  if (started.problem.empty()) return text;
  return text + fmt::format("{}: {}\n", plugin.source, core::indent_rest(started.problem, "  "));
}

std::string describe_plugins(const Inspection& inspection) {
  if (inspection.plugins.empty()) return "The manifest lists no plugins.\n";
  std::vector<std::vector<std::string>> rows = {{"PLUGIN", "STATUS", "VERSION", "DEVICES", "FILE"}};
  std::string remarks;
  for (const PluginReport& plugin : inspection.plugins) {
    const loader::StartedDevices& started = inspection.started.at(plugin.name);
    const bool excused = plugin.has_failed() && plugin.optional;
    const bool found_none = started.devices.empty() && !started.problem.empty();
    rows.push_back(
        {plugin.name, fmt::format("{}{}", to_string(plugin.status), excused ? " (optional)" : ""),
         plugin.version, found_none ? "none" : core::list_in_words(names_of(started.devices)),
         plugin.path});
    if (const std::string more = remarks_on(plugin, started); !more.empty()) remarks += '\n' + more;
  }
  return format_table(rows) + remarks;
}

std::string to_text(const Inspection& inspection) {
  std::string text = describe_plugins(inspection) + (inspection.passed_over.empty() ? "" : "\n");
  for (const loader::PassedOver& each : inspection.passed_over) {
    text += core::printable_line(each.source + ": " + each.describe()) + '\n';
  }
  return text;
}

bool has_started(const Inspection& inspection, Device device) {
  for (const auto& [plugin, started] : inspection.started) {
    for (const DeviceReport& each : started.devices) {
      if (core::parse_device(each.device) == device) return true;
    }
  }
  return false;
}

}  // namespace

ExitStatus run(const DoctorOptions& options) {
  const Inspection inspection =
      loader::inspect(loader::find_manifest(options.manifest), {.start_devices = true});
  print(options.wants_json() ? to_json(inspection).indented() + '\n' : to_text(inspection));

  bool healthy = true;
  for (const PluginReport& plugin : inspection.plugins) {
    const bool works = !plugin.has_failed() && inspection.started.at(plugin.name).problem.empty();
    healthy = healthy && (works || plugin.optional);
  }
  for (const std::string& device : options.required_devices) {
    if (has_started(inspection, core::parse_device(device))) continue;
    print_error(fmt::format(
        "opyard: error: no plugin that provides the device {} could start it.\n", device));
    healthy = false;
  }
  return healthy ? ExitStatus::Fine : ExitStatus::FoundProblem;
}

}  // namespace opyard::cli
