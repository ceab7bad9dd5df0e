#include "core/audit/explanation_report.hpp"

#include <fmt/core.h>

#include <opyard/cxx/types.hpp>

#include "core/support/json.hpp"
#include "core/support/table.hpp"
#include "core/support/text.hpp"

namespace opyard::core {
namespace {

std::string winner_of(const TableRow& row) {
  return row.candidates.empty() ? "missing" : row.candidates.front().kind;
}

std::string describe(const Candidate& candidate) {
  const bool is_kernel = candidate.kind != "fallback" && candidate.kind != "fallthrough" &&
                         candidate.kind != "decomposition";
  std::string text = candidate.kind + (is_kernel ? " kernel" : "");
  if (candidate.plugin.empty() && candidate.source.empty()) return text;
  text += " of " + candidate.owner;
  if (!candidate.source.empty()) text += fmt::format(" ({})", printable_line(candidate.source));
  if (!candidate.dtypes.empty() && candidate.dtypes.size() < kNamedDTypes.size()) {
    text += ", for " + list_in_words(candidate.dtypes);
  }
  for (const auto& [argument, dtypes] : candidate.argument_dtypes) {
    text += fmt::format(", with {} in {}", argument, list_in_words(dtypes, "or"));
  }
  if (!candidate.needs.empty()) text += "\n  into: " + list_in_words(candidate.needs);
  return text;
}

std::string describe(const TableRow& row) {
  if (row.candidates.empty()) return "missing";
  const Candidate& winner = row.candidates.front();
  std::string text = describe(winner);
  if (winner.kind != "fallback" && !winner.source.empty()) text += "\n  why: " + winner.reason;
  for (const Candidate& shadowed : std::span(row.candidates).subspan(1)) {
    const bool decomposes = winner.kind == "fallback" && winner.owner == "built in";
    text += (decomposes                         ? "\n  which runs: "
             : shadowed.kind == "decomposition" ? "\n  then: "
                                                : "\n  shadows: ") +
            describe(shadowed);
  }
  return text;
}

Json candidate_as_json(const Candidate& candidate) {
  Json by_argument = Json::object();
  for (const auto& [argument, dtypes] : candidate.argument_dtypes)
    by_argument.set(argument, dtypes);
  return Json::object({{"kind", candidate.kind},
                       {"plugin", candidate.plugin},
                       {"source", candidate.source},
                       {"dtypes", candidate.dtypes},
                       {"argument_dtypes", by_argument},
                       {"needs", candidate.needs},
                       {"reason", candidate.reason}});
}

std::string as_text(const Explanation& explanation) {
  std::vector<std::vector<std::string>> rows = {{"KEY", "SERVED BY"}};
  for (const TableRow& row : explanation.rows) rows.push_back({row.key, describe(row)});
  std::string text = fmt::format("{}\n  {}, defined by {}\n", explanation.schema, explanation.kind,
                                 printable_line(explanation.defined_by));
  if (!explanation.tags.empty()) text += "  tagged " + list_in_words(explanation.tags) + '\n';
  text += '\n' + format_table(rows);
  if (!explanation.unused.empty()) text += "\nNever called:\n";
  for (const Candidate& unused : explanation.unused) {
    text += fmt::format("  {}: {}\n", describe(unused), unused.reason);
  }
  return text;
}

Json row_as_json(const TableRow& row) {
  return Json::object({{"key", row.key},
                       {"winner", winner_of(row)},
                       {"candidates", Json::list(row.candidates, candidate_as_json)}});
}

Json explanation_as_json(const Explanation& explanation) {
  return Json::object({{"op", explanation.op},
                       {"schema", explanation.schema},
                       {"kind", explanation.kind},
                       {"tags", explanation.tags},
                       {"table", Json::list(explanation.rows, row_as_json)},
                       {"unused", Json::list(explanation.unused, candidate_as_json)}});
}

}  // namespace

std::string winners_as_text(const Explanation& explanation) {
  std::vector<std::vector<std::string>> rows = {{"KEY", "SERVED BY"}};
  for (const TableRow& row : explanation.rows) rows.push_back({row.key, winner_of(row)});
  return format_table(rows);
}

std::string explanations_as_text(const std::vector<Explanation>& explanations) {
  std::string text;
  for (const Explanation& each : explanations) {
    text += (text.empty() ? "" : "\n") + as_text(each);
  }
  return text;
}

std::string explanations_as_json(const std::vector<Explanation>& explanations) {
  return Json::report({{"ops", Json::list(explanations, explanation_as_json)}}).indented() + '\n';
}

}  // namespace opyard::core
