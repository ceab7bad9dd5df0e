#include "cli/report/workload.hpp"

#include <fmt/core.h>

#include <map>

#include "cli/report/output.hpp"
#include "cli/report/partitions.hpp"
#include "cli/report/values.hpp"
#include "program/passes/coverage.hpp"

namespace opyard::cli {

using core::Json;

std::string format_workload(const loader::WorkloadReport& workload) {
  std::vector<std::vector<std::string>> table = {{"calls", "operator", "served", "plugin", ""}};
  for (const auto& use : workload.operators) {
    table.push_back(
        {fmt::format("{:5}", use.calls), use.op, use.served, use.plugin,
         use.inner_calls > 0 ? fmt::format("{} from composites", use.inner_calls) : ""});
  }
  return format_table(table) + summarise_workload(workload) + '\n';
}

std::string summarise_workload(const loader::WorkloadReport& workload) {
  std::map<std::string, size_t, std::less<>> calls_by_service;
  for (const auto& use : workload.operators) calls_by_service[use.served] += use.calls;
  std::string counts;
  for (const std::string_view service : core::graph::kServiceNames) {
    const size_t calls = calls_by_service[std::string(service)];
    if (calls == 0 && (service == "delegated" || service == "decomposed" || service == "host"))
      continue;
    counts += fmt::format("{}{} {}", counts.empty() ? "" : ", ", calls, service);
  }
  std::string text = fmt::format("Calls on {}: {}.\n", workload.device, counts);
  if (workload.copies) text += describe_copies(*workload.copies);
  for (const std::string& line : describe_partitions(workload.parts, workload.left_out)) {
    text += line + '\n';
  }
  return workload.remark.empty() ? text : text + workload.remark + '\n';
}

Json workload_as_json(const loader::WorkloadReport& workload) {
  const auto use_as_json = [](const loader::WorkloadReport::Use& use) {
    return Json::object({{"op", use.op},
                         {"served", use.served},
                         {"plugin", use.plugin},
                         {"calls", use.calls},
                         {"inner_calls", use.inner_calls}});
  };
  Json json = Json::object({{"device", workload.device},
                            {"operators", Json::list(workload.operators, use_as_json)},
                            {"remark", workload.remark}});
  add_partitions(json, workload.parts, workload.left_out);
  if (workload.copies) json.set("copies", copies_as_json(*workload.copies));
  return json;
}

std::string describe_copies(const core::CopyCounts& copies) {
  return fmt::format("Copies in a run: {} to the device ({}), {} to the host ({}).\n",
                     copies.to_device, format_bytes(copies.bytes_to_device), copies.to_host,
                     format_bytes(copies.bytes_to_host));
}

Json copies_as_json(const core::CopyCounts& copies) {
  return Json::object({{"to_device", copies.to_device},
                       {"to_host", copies.to_host},
                       {"bytes_to_device", copies.bytes_to_device},
                       {"bytes_to_host", copies.bytes_to_host}});
}

}  // namespace opyard::cli
