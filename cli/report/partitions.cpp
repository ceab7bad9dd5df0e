#include "cli/report/partitions.hpp"

#include <fmt/format.h>

#include <map>
#include <tuple>

#include "core/support/text.hpp"

namespace opyard::cli {

std::vector<std::string> describe_partitions(std::span<const core::PartSummary> parts,
                                             std::span<const core::LeftOut> left_out) {
  std::vector<std::string> lines;
  for (const core::PartSummary& part : parts) {
    const std::string span =
        part.nodes.size() > 1
            ? fmt::format(R"(from "{}" to "{}")", part.nodes.front(), part.nodes.back())
            : fmt::format(R"("{}")", part.nodes.front());
    lines.push_back(
        fmt::format("{} has {}, {}.", part.name, core::count_of(part.nodes.size(), "node"), span));
  }
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, size_t> places;
  std::vector<std::pair<const core::LeftOut*, std::vector<std::string_view>>> groups;
  for (const core::LeftOut& each : left_out) {
    const auto [place, is_new] =
        places.try_emplace({each.plugin, each.op, each.reason}, groups.size());
    if (is_new) groups.emplace_back().first = &each;
    groups[place->second].second.push_back(each.node);
  }
  for (const auto& [first, nodes] : groups) {
    lines.push_back(fmt::format(R"({} does not run {} at "{}": {}.)", first->plugin, first->op,
                                fmt::join(nodes, R"(", ")"), first->reason));
  }
  return lines;
}

void add_partitions(core::Json& report, std::span<const core::PartSummary> parts,
                    std::span<const core::LeftOut> left_out) {
  using core::Json;
  const auto part_as_json = [](const core::PartSummary& part) {
    return Json::object({{"plugin", part.plugin}, {"name", part.name}, {"nodes", part.nodes}});
  };
  const auto left_out_as_json = [](const core::LeftOut& each) {
    return Json::object({{"node", each.node},
                         {"op", each.op},
                         {"plugin", each.plugin},
                         {"reason", each.reason},
                         {"refused", each.is_refused}});
  };
  report.set("partitions", Json::list(parts, part_as_json));
  report.set("left_out", Json::list(left_out, left_out_as_json));
}

}  // namespace opyard::cli
