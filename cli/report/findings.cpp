#include "cli/report/findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <vector>

#include "core/support/text.hpp"

namespace opyard::cli {
namespace {

using core::Finding;
using core::Severity;

constexpr size_t kErrorsShown = 20;
constexpr size_t kOthersShown = 5;

// Splits the findings wherever two neighbours do not belong `together`.
template <class Together>
std::vector<Findings> runs_of(Findings findings, const Together& together) {
  std::vector<Findings> runs;
  while (!findings.empty()) {
    size_t length = 1;
    while (length < findings.size() && together(findings.front(), findings[length])) ++length;
    runs.push_back(findings.first(length));
    findings = findings.subspan(length);
  }
  return runs;
}

std::string format_plugin(Findings findings, bool all, const Wording& wording) {
  const Finding& first = findings.front();
  const size_t limit = first.severity == Severity::Error ? kErrorsShown : kOthersShown;
  const size_t shown = all || findings.size() <= limit + 1 ? findings.size() : limit;
  // What belongs to no plugin needs no heading: its source names the file.
  std::string text = first.plugin.empty() ? ""
                                          : fmt::format("  {} \"{}\"\n", wording.plugin,
                                                        core::printable_line(first.plugin));
  const std::string indent = first.plugin.empty() ? "  " : "    ";
  for (const Finding& finding : findings.first(shown)) {
    text += fmt::format("{}{}{}{}\n", indent, core::printable_line(finding.source),
                        finding.source.empty() ? "" : ": ",
                        core::indent_rest(finding.message, indent + "  "));
  }
  if (shown < findings.size()) {
    text += fmt::format("{}and {} more; --all lists them\n", indent, findings.size() - shown);
  }
  return text;
}

std::string format_kind(Findings findings, bool all, const Wording& wording) {
  const Finding& first = findings.front();
  std::string text = fmt::format("{}: {} ({})\n", to_string(first.severity), to_string(first.kind),
                                 findings.size());
  const auto same_plugin = [](const Finding& a, const Finding& b) { return a.plugin == b.plugin; };
  for (const Findings run : runs_of(findings, same_plugin))
    text += format_plugin(run, all, wording);
  const bool needs_action = first.severity != Severity::Note;
  return text + (needs_action ? fmt::format("  {}\n\n", wording.advice_for(first.kind)) : "\n");
}

}  // namespace

std::string Wording::capitalised() const {
  return core::to_upper(plugin.substr(0, 1)).append(plugin.substr(1));
}

std::vector<Findings> groups_of(Findings findings) {
  return runs_of(findings, [](const Finding& a, const Finding& b) {
    return a.severity == b.severity && a.kind == b.kind;
  });
}

std::string summarise(const loader::Inspection& inspection, const Wording& wording) {
  const auto count = [&](Severity severity) {
    return core::count_of(std::ranges::count(inspection.findings, severity, &Finding::severity),
                          to_string(severity));
  };
  const auto loaded = std::ranges::count(inspection.plugins, core::PluginStatus::Loaded,
                                         &core::PluginReport::status);
  return fmt::format("{}, {}, {}; {} of {} loaded.", count(Severity::Error),
                     count(Severity::Warning), count(Severity::Note), loaded,
                     core::count_of(inspection.plugins.size(), wording.plugin));
}

std::string format_findings(const loader::Inspection& inspection, bool all,
                            const Wording& wording) {
  std::string text;
  for (const Findings group : groups_of(inspection.findings))
    text += format_kind(group, all, wording);
  return text + summarise(inspection, wording) + '\n';
}

}  // namespace opyard::cli
