#include "core/audit/findings_report.hpp"

#include "core/support/json.hpp"

namespace opyard::core {

Json findings_as_json(const std::vector<Finding>& findings) {
  const auto as_json = [](const Finding& finding) {
    return Json::object({{"kind", to_string(finding.kind)},
                         {"severity", to_string(finding.severity)},
                         {"op", finding.op},
                         {"key", finding.key},
                         {"plugin", finding.plugin},
                         {"source", finding.source},
                         {"message", finding.message},
                         {"suggestion", finding.suggestion}});
  };
  return Json::report({{"findings", Json::list(findings, as_json)}});
}

}  // namespace opyard::core
