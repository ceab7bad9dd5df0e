#include "cli/report/workload.hpp"

#include <fmt/core.h>

#include <map>

#include "cli/report/output.hpp"
#include "program/passes/coverage.hpp"

namespace opyard::cli {

std::string format_workload(const loader::WorkloadReport& workload) {
  std::vector<std::vector<std::string>> table = {{"calls", "operator", "served", "plugin", ""}};
  std::map<std::string, size_t, std::less<>> calls_by_service;
  for (const auto& use : workload.operators) {
    calls_by_service[use.served] += use.calls;
    table.push_back(
        {fmt::format("{:5}", use.calls), use.op, use.served, use.plugin,
         use.inner_calls > 0 ? fmt::format("{} from composites", use.inner_calls) : ""});
  }
  std::string summary;
  for (const std::string_view service : core::graph::kServiceNames) {
    summary += fmt::format("{}{} {}", summary.empty() ? "" : ", ",
                           calls_by_service[std::string(service)], service);
  }
  return fmt::format("{}Calls on {}: {}.\n{}{}\n", format_table(table), workload.device, summary,
                     workload.remark, workload.remark.empty() ? "" : "\n");
}

}  // namespace opyard::cli
