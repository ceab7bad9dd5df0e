#include "cli/report/html.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "cli/report/findings.hpp"
#include "cli/report/html_page.hpp"
#include "cli/report/page.hpp"
#include "cli/report/workload.hpp"
#include "core/support/text.hpp"
#include "program/passes/coverage.hpp"

namespace opyard::cli {
namespace {

using core::Finding;
using core::Inventory;
using core::Winner;
using core::Winners;

constexpr std::array<std::string_view, 5> kClasses = {"native", "composite", "decomposed",
                                                      "fallback", "missing"};
constexpr size_t kLongestOpenGroup = 20;

std::string finding_group(Findings group, const Wording& wording) {
  const Finding& first = group.front();
  const bool is_open = first.severity != core::Severity::Note && group.size() <= kLongestOpenGroup;
  std::string html = fmt::format(
      "<details class=\"{0}\"{1}><summary><b>{0}</b> {2} ({3})</summary>\n<p>{4}</p>\n<ul>\n",
      to_string(first.severity), is_open ? " open" : "", to_string(first.kind), group.size(),
      escaped(wording.advice_for(first.kind)));
  for (const Finding& finding : group) {
    html += fmt::format(
        "<li><small><bdi>{}</bdi> <bdi>{}</bdi></small><samp>{}</samp></li>\n",
        finding.plugin.empty() ? "" : fmt::format("{} {}", wording.plugin, escaped(finding.plugin)),
        escaped(finding.source), escaped(finding.message));
  }
  return html + "</ul></details>\n";
}

std::string findings_section(const loader::Inspection& inspection, const Wording& wording) {
  std::string html = "<h2 id=\"findings\">Findings</h2>\n";
  if (inspection.findings.empty()) html += "<p>None.</p>\n";
  for (const Findings group : groups_of(inspection.findings)) html += finding_group(group, wording);
  return html;
}

// What is missing comes first, and then what falls back.
std::string workload_section(const loader::Inspection& inspection) {
  if (!inspection.workload) return "";
  std::vector<loader::WorkloadReport::Use> uses = inspection.workload->operators;
  std::ranges::stable_sort(uses, std::greater(), [](const loader::WorkloadReport::Use& use) {
    return std::ranges::find(core::graph::kServiceNames, use.served);
  });
  std::string html = fmt::format(
      "<h2 id=\"workload\">Workload</h2>\n<p><samp>{}</samp></p>\n<table>\n<tr><th>Operator</th>"
      "<th>Served</th><th>Plugin</th><th>Calls</th><th>From composites</th></tr>\n",
      escaped(summarise_workload(*inspection.workload)));
  for (const auto& use : uses) {
    html += fmt::format(
        "<tr><th>{0}</th><td class=\"{1}\">{1}</td><td>{2}</td><td>{3}</td><td>{4}</td></tr>\n",
        escaped(use.op), use.served, escaped(use.plugin), use.calls, use.inner_calls);
  }
  return html + "</table>\n";
}

std::string plugins_section(const loader::Inspection& inspection, const Wording& wording) {
  std::string html = fmt::format(
      "<h2 id=\"plugins\">{0}s</h2>\n<table>\n"
      "<tr><th>{0}</th><th>Status</th><th>Version</th><th>Source</th></tr>\n",
      wording.capitalised());
  for (const core::PluginReport& plugin : inspection.plugins) {
    html += fmt::format("<tr><td>{}</td><td title=\"{}\">{}</td><td>{}</td><td>{}</td></tr>\n",
                        escaped(plugin.name), escaped(plugin.reason), to_string(plugin.status),
                        escaped(plugin.version), escaped(plugin.source));
  }
  return html + "</table>\n";
}

std::string_view class_of(const core::OperatorRecord& op, const std::string& backend) {
  const auto winners = op.winners.find(backend);
  if (winners == op.winners.end()) return "missing";
  const core::Serving serving = winners->second.front().serving;
  return serving == core::Serving::Fallthrough ? "fallback" : to_string(serving);
}

std::string cell_of(const core::OperatorRecord& op, const std::string& backend) {
  const auto winners = op.winners.find(backend);
  if (winners == op.winners.end()) return "<td class=\"missing\">missing</td>";
  std::string html;
  for (const Winner& winner : winners->second) {
    html += fmt::format("{}{} <b>{}</b>", html.empty() ? "" : " <br>then ",
                        to_string(winner.serving), escaped(winner.plugin));
    if (winner.dtypes.empty() || winner.dtypes == core::standard_dtypes()) continue;
    html += fmt::format(" <small>{}</small>", escaped(core::list_in_words(winner.dtypes)));
  }
  return fmt::format("<td class=\"{}\">{}</td>", class_of(op, backend), html);
}

std::string totals_table(const Inventory& inventory) {
  std::string html = "<table id=\"totals\">\n<tr><th>Backend</th>";
  for (const std::string_view name : kClasses) html += fmt::format("<th>{}</th>", name);
  for (const std::string& backend : inventory.backends) {
    std::map<std::string_view, size_t> counts;
    for (const auto& [name, op] : inventory.operators) ++counts[class_of(op, backend)];
    html += fmt::format("</tr>\n<tr><th>{}</th>", escaped(backend));
    for (const std::string_view name : kClasses) {
      html += fmt::format("<td class=\"{}\">{}</td>", name, counts[name]);
    }
  }
  return html + "</tr>\n</table>\n";
}

std::string search_form(const Inventory& inventory) {
  std::string classes;
  for (const std::string_view name : kClasses) classes += fmt::format("<option>{}</option>", name);
  std::string backends;
  for (const std::string& name : inventory.backends) {
    backends += fmt::format("<option>{}</option>", escaped(name));
  }
  return fmt::format(
      "<div id=\"filters\" role=\"search\" hidden>\n"
      "<label>Search <input id=\"search\" type=\"search\" "
      "placeholder=\"operator, schema or plugin\"></label>\n"
      "<label>Served <select id=\"served\"><option value=\"\">in any way</option>{}</select>"
      "</label>\n"
      "<label>on <select id=\"backend\"><option value=\"\">any "
      "backend</option>{}</select></label>\n"
      "<output id=\"shown\"></output>\n</div>\n",
      classes, backends);
}

std::string map_section(const Inventory& inventory) {
  std::string html = "<h2 id=\"operators\">Operators</h2>\n" + totals_table(inventory) +
                     search_form(inventory) + "<table id=\"map\">\n<thead><tr><th>Operator</th>";
  for (const std::string& name : inventory.backends) html += "<th>" + escaped(name) + "</th>";
  html += "</tr></thead>\n<tbody>\n";
  for (const auto& [name, op] : inventory.operators) {
    html += fmt::format("<tr><th>{}<small>{}</small></th>", escaped(name),
                        escaped(op.schema.substr(op.schema.find('('))));
    for (const std::string& backend : inventory.backends) html += cell_of(op, backend);
    html += "</tr>\n";
  }
  return html + "</tbody>\n</table>\n";
}

}  // namespace

std::string format_html(const loader::Inspection& inspection, const std::string& subject,
                        const Wording& wording) {
  const std::string body = fmt::format(
      R"(<p>{}</p>
<nav>
<a href="#findings">Findings</a> <a href="#plugins">{}s</a> <a href="#operators">Operators</a>
</nav>
{}{}{}<script>
{}</script>
)",
      summarise(inspection, wording), wording.capitalised(),
      findings_section(inspection, wording) + workload_section(inspection),
      plugins_section(inspection, wording), map_section(inspection.inventory), kPageScript);
  return html_page("opyard audit of " + subject, body);
}

}  // namespace opyard::cli
