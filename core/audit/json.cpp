#include "core/audit/json.hpp"

#include "core/support/text.hpp"

namespace opyard::core {

Json audit_to_json(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"kind", to_string(finding.kind)},
                    {"severity", to_string(finding.severity)},
                    {"op", finding.op},
                    {"key", finding.key},
                    {"plugin", finding.plugin},
                    {"source", finding.source},
                    {"message", finding.message},
                    {"suggestion", finding.suggestion}});
  }
  return {{"version", kReportVersion}, {"findings", std::move(list)}};
}

std::vector<Finding> audit_from_json(const Json& report) {
  std::vector<Finding> findings;
  for (const Json& each : report.at("findings")) {
    findings.push_back({enum_from_json<FindingKind>(each.at("kind"), kFindingKindNames),
                        enum_from_json<Severity>(each.at("severity"), kSeverityNames),
                        each.at("op"), each.at("key"), each.at("plugin"), each.at("source"),
                        each.at("message"), each.at("suggestion")});
  }
  return findings;
}

std::string to_text(const Json& json, int indent) {
  return printable_json(json.dump(indent, ' ', false, Json::error_handler_t::replace));
}

}  // namespace opyard::core
