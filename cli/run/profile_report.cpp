#include "cli/run/profile_report.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "cli/report/output.hpp"
#include "cli/report/values.hpp"
#include "core/support/json.hpp"
#include "loader/system/atomic_file.hpp"

namespace opyard::cli {
namespace {

using core::Json;

struct Row {
  ProfiledCall sum;
  size_t calls = 0;
};

std::string_view name_of(const ProfiledCall& call) {
  return call.part != nullptr ? std::string_view(call.part->name) : call.op->name;
}

std::string plugin_of(const ProfiledCall& call) {
  if (call.part != nullptr) return call.part->delegate->name;
  return call.kernel != nullptr && call.kernel->origin.owner != nullptr
             ? call.kernel->origin.plugin()
             : "";
}

std::string served(const ProfiledCall& call) {
  using namespace core::graph;
  if (call.part != nullptr) {
    return std::string(to_string(call.has_fallen_back ? Service::Fallback : Service::Delegated));
  }
  if (call.is_on_host) return std::string(to_string(Service::Host));
  return std::string(
      to_string(call.kernel != nullptr ? service_of(*call.kernel) : Service::Missing));
}

std::vector<Row> rows_of(std::span<const ProfiledCall> calls) {
  std::map<std::tuple<std::string_view, const core::Kernel*, bool, bool>, size_t> places;
  std::vector<Row> rows;
  for (const ProfiledCall& call : calls) {
    const auto [place, is_new] = places.try_emplace(
        {name_of(call), call.kernel, call.is_on_host, call.has_fallen_back}, rows.size());
    if (is_new) {
      rows.push_back({{.op = call.op,
                       .part = call.part,
                       .kernel = call.kernel,
                       .is_on_host = call.is_on_host,
                       .has_fallen_back = call.has_fallen_back}});
    }
    Row& row = rows[place->second];
    ++row.calls;
    row.sum.own += call.own;
    row.sum.total += call.total;
    row.sum.copied_bytes += call.copied_bytes;
  }
  std::ranges::stable_sort(rows, std::greater(), [](const Row& row) { return row.sum.own; });
  return rows;
}

}  // namespace

Json profile_as_json(std::span<const ProfiledCall> calls) {
  Json list = Json::list();
  for (const auto& [sum, count] : rows_of(calls)) {
    list.add(Json::object({{"op", name_of(sum)},
                           {"plugin", plugin_of(sum)},
                           {"served", served(sum)},
                           {"calls", count},
                           {"own_ms", sum.own.count() / 1000},
                           {"total_ms", sum.total.count() / 1000},
                           {"copied_bytes", sum.copied_bytes}}));
  }
  return list;
}

std::string profile_as_text(std::span<const ProfiledCall> calls) {
  Microseconds all{};
  for (const ProfiledCall& call : calls) all += call.own;
  std::vector<std::vector<std::string>> table = {
      {"operator", "plugin", "served", "  calls", "   own ms", " share", " total ms", "copied"}};
  for (const auto& [sum, count] : rows_of(calls)) {
    table.push_back({std::string(name_of(sum)), plugin_of(sum), served(sum),
                     fmt::format("{:7}", count), fmt::format("{:9.3f}", sum.own.count() / 1000),
                     fmt::format("{:5.1f}%", 100 * sum.own / all),
                     fmt::format("{:9.3f}", sum.total.count() / 1000),
                     sum.copied_bytes > 0 ? format_bytes(sum.copied_bytes) : "-"});
  }
  return format_table(table);
}

void write_trace(std::span<const ProfiledCall> calls, const std::string& path) {
  std::string text = R"({"displayTimeUnit":"ms","traceEvents":[)";
  for (const ProfiledCall& call : calls) {
    Json details = Json::object({{"plugin", plugin_of(call)}, {"copied_bytes", call.copied_bytes}});
    if (call.node != nullptr) details.set("node", call.node->name);
    if (call.part != nullptr) details.set("nodes", call.part->program.graph.body.nodes.size());
    const Json event = Json::object({{"name", name_of(call)},
                                     {"cat", served(call)},
                                     {"ph", "X"},
                                     {"ts", call.start.count()},
                                     {"dur", call.total.count()},
                                     {"pid", 1},
                                     {"tid", 1},
                                     {"args", details}});
    text += (&call == calls.data() ? "\n" : ",\n") + event.on_one_line();
  }
  const TrueStandardOutput restored;
  loader::AtomicFile file(path);
  file.write(text + "\n]}\n");
  file.commit();
}

}  // namespace opyard::cli
