#include <fmt/core.h>

#include <map>

#include "cli/commands/deployment.hpp"
#include "core/audit/explain.hpp"
#include "core/registry/not_found.hpp"
#include "core/support/json.hpp"
#include "core/support/text.hpp"

namespace opyard::cli {
namespace {

using core::Explanation;
using core::Json;
using core::TableRow;

// CPU first, as people expect, rather than highest first.
std::vector<const TableRow*> backends_of(const Explanation& op) {
  std::vector<const TableRow*> rows;
  for (const TableRow& row : op.rows) {
    if (row.is_backend) rows.insert(rows.begin(), &row);
  }
  return rows;
}

std::string how_served(const TableRow& row) {
  if (row.candidates.empty()) return "missing";
  const core::Candidate& winner = row.candidates.front();
  if (winner.kind == row.key) return "native";
  if (winner.kind == "decomposition") return "decomposed";
  return winner.is_composite ? "composite" : winner.kind;
}

Json to_json(const std::vector<Explanation>& ops) {
  Json list = Json::list();
  for (const Explanation& op : ops) {
    Json backends = Json::object();
    for (const TableRow* row : backends_of(op)) {
      const std::string plugin = row->candidates.empty() ? "" : row->candidates[0].plugin;
      backends.set(row->key, Json::object({{"served", how_served(*row)}, {"plugin", plugin}}));
    }
    list.add(Json::object({{"op", op.op}, {"schema", op.schema}, {"backends", backends}}));
  }
  return Json::report({{"ops", list}});
}

std::string to_text(const std::vector<Explanation>& ops) {
  if (ops.empty()) return "";
  std::vector<std::vector<std::string>> table = {{"OPERATOR"}};
  std::map<std::string, std::map<std::string, size_t>> totals;
  for (const Explanation& op : ops) {
    table.push_back({op.op});
    for (const TableRow* row : backends_of(op)) {
      const std::string served = how_served(*row);
      ++totals[row->key][served];
      table.back().push_back(served == "native"    ? row->candidates.front().plugin
                             : served == "missing" ? "-"
                                                   : '(' + served + ')');
    }
  }
  std::string summary = fmt::format("\n{}\n", core::count_of(ops.size(), "operator"));
  for (const TableRow* row : backends_of(ops.front())) {
    table.front().push_back(row->key);
    std::map<std::string, size_t>& counts = totals[row->key];
    summary += fmt::format(
        "  {}: {} native, {} composite, {}{} by fallback, {} missing\n", row->key, counts["native"],
        counts["composite"],
        counts["decomposed"] > 0 ? fmt::format("{} decomposed, ", counts["decomposed"]) : "",
        counts["fallback"] + counts["fallthrough"], counts["missing"]);
  }
  return format_table(table) + summary;
}

}  // namespace

ExitStatus run(const OpsOptions& options) {
  const core::OperatorPattern as_given{options.glob, {}};
  const core::OperatorPattern in_any_namespace{"*::" + options.glob, {}};
  std::vector<Explanation> ops;
  const std::string nearest = load_deployment(options)->read([&](const core::Registry& registry) {
    for (const core::OperatorEntry* op : registry.operators()) {
      if (op->definition != nullptr &&
          (as_given.matches(op->full_name) || in_any_namespace.matches(op->full_name))) {
        ops.push_back(core::explain(registry, *op));
      }
    }
    return ops.empty() ? core::nearest_defined(registry, options.glob) : "";
  });
  print(options.wants_json() ? to_json(ops).indented() + '\n' : to_text(ops));
  if (ops.empty()) {
    print_error(fmt::format("opyard: no defined operator matches \"{}\".{}\n", options.glob,
                            core::did_you_mean(nearest)));
  }
  return ExitStatus::Fine;
}

}  // namespace opyard::cli
