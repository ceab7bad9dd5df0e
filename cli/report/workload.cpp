#include "cli/report/workload.hpp"

#include <fmt/core.h>

#include <map>

#include "cli/report/output.hpp"
#include "program/passes/coverage.hpp"

namespace opyard::cli {

std::string format_workload(const core::Json& workload) {
  std::vector<std::vector<std::string>> table = {{"calls", "operator", "served", "plugin", ""}};
  std::map<std::string, size_t, std::less<>> calls_by_service;
  for (const core::Json& use : workload.at("operators")) {
    const size_t calls = use.at("calls");
    const size_t inner = use.at("inner_calls");
    calls_by_service[use.at("served")] += calls;
    table.push_back({fmt::format("{:5}", calls), use.at("op"), use.at("served"), use.at("plugin"),
                     inner > 0 ? fmt::format("{} from composites", inner) : ""});
  }
  std::string summary;
  for (const std::string_view service : core::graph::kServiceNames) {
    summary += fmt::format("{}{} {}", summary.empty() ? "" : ", ",
                           calls_by_service[std::string(service)], service);
  }
  const std::string remark = workload.at("remark");
  return fmt::format("{}Calls on {}: {}.\n{}{}\n", format_table(table),
                     workload.at("device").get<std::string>(), summary, remark,
                     remark.empty() ? "" : "\n");
}

}  // namespace opyard::cli
