// Each node has a row, in running order, and each value runs down a lane from the row that gives it
// to the last that reads it. Unlike a layout in two dimensions, that stays readable for thousands
// of nodes, and takes linear time.
#include "cli/report/graph_page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <unordered_map>

#include "cli/report/html_page.hpp"
#include "cli/report/listed_program.hpp"
#include "cli/report/partitions.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "program/model/part.hpp"
#include "program/run/inputs.hpp"

namespace opyard::cli {
namespace {

using core::graph::ValueId;

constexpr size_t kRowHeight = 22;
constexpr size_t kLaneWidth = 10;
constexpr size_t kLetterWidth = 8;
constexpr size_t kLongestCall = 160;
constexpr std::string_view kInputsAndOutputs = "inputs and outputs";

constexpr std::array kDelegateColours = {"#a371f7", "#e85aad", "#14b8a6", "#f0883e"};
constexpr std::array kKernelColours = {"#2da44e", "#218bff", "#84a818", "#0e8a9c"};

struct GraphRow {
  std::string call;
  std::string note;
  std::string reason;  // why a delegate has left it out
  std::string server;  // as the legend has it
  size_t depth = 0;
  bool is_heading = false;
  std::vector<ValueId> uses;
  std::vector<ValueId> definitions;
};

std::string server_of(const ListedNode& node) {
  if (node.served.empty()) return "the runner";
  if (node.served == "delegated") return "the delegate " + node.plugin;
  if (node.served == "native") return "a kernel of " + node.plugin;
  return node.served == "host" ? "on the host" : node.served;
}

class Drawing {
 public:
  Drawing(const core::graph::Program& program, const Listing& listing) {
    for (const core::LeftOut& each : program.left_out) {
      std::string& reason = reasons_[each.node];
      reason += fmt::format("{}not {}: {}", reason.empty() ? "" : "; ", each.plugin, each.reason);
    }
    for (const core::graph::Input& input : program.inputs) {
      GraphRow& row = add_row("input " + describe_input(program, input), kInputsAndOutputs);
      for_each_value(input.operand, [&](ValueId value) { row.definitions.push_back(value); });
    }
    add_nodes(listing.body.nodes, 0);
    GraphRow& last =
        add_row(fmt::format("return {}", fmt::join(listing.body.outputs, ", ")), kInputsAndOutputs);
    for (const core::graph::Operand& output : program.graph.body.outputs) {
      for_each_value(output, [&](ValueId value) { last.uses.push_back(value); });
    }
    find_edges();
  }

  std::string legend() const {
    std::string html = "<p id=\"legend\">";
    for (const auto& [server, entry] : servers_) {
      html += fmt::format("<span style=\"--server:{}\">{} ({})</span> ", entry.colour,
                          escaped(server), entry.rows);
    }
    return html + "</p>\n";
  }

  std::string svg() const {
    const size_t left = (lane_count_ + 2) * kLaneWidth;
    size_t letters = 0;
    for (const GraphRow& row : rows_) {
      letters = std::max(letters, (2 * row.depth) + std::min(row.call.size(), kLongestCall) +
                                      row.note.size() + row.reason.size() + 8);
    }
    const size_t width = left + (letters * kLetterWidth);
    std::string html = fmt::format(
        "<div id=\"graph\"><svg width=\"{}\" height=\"{}\" role=\"img\" aria-label=\"graph\">\n",
        width, rows_.size() * kRowHeight);
    for (const Edge& edge : edges_) html += path_of(edge, left);
    for (size_t i = 0; i < rows_.size(); ++i) html += row_as_svg(i, left, width);
    return html + "</svg></div>\n";
  }

 private:
  struct Edge {
    size_t from;
    std::vector<size_t> to;
    size_t lane = 0;
  };
  struct Server {
    std::string colour;
    size_t rows = 0;
  };

  std::string new_colour(const std::string& server) {
    if (server.starts_with("the delegate ")) {
      return kDelegateColours.at(delegate_count_++ % kDelegateColours.size());
    }
    if (server.starts_with("a kernel of ")) {
      return kKernelColours.at(kernel_count_++ % kKernelColours.size());
    }
    return server == "fallback" ? "#d4a72c" : server == "missing" ? "#e5534b" : "#8b949e";
  }

  GraphRow& add_row(std::string call, std::string_view server, size_t depth = 0) {
    const auto [place, is_new] = servers_.try_emplace(std::string(server));
    if (is_new) place->second.colour = new_colour(place->first);
    ++place->second.rows;
    return rows_.emplace_back(
        GraphRow{.call = std::move(call), .server = place->first, .depth = depth});
  }

  void add_nodes(const std::vector<ListedNode>& nodes, size_t depth) {
    for (const ListedNode& node : nodes) {
      const bool is_part = !node.members.empty();
      GraphRow& row = add_row(is_part ? node.op : call_text(node), server_of(node), depth);
      row.note = is_part ? core::count_of(node.members.size(), "node") : comment_on(node);
      row.is_heading = is_part;
      if (is_part) {
        --servers_.at(row.server).rows;
        add_nodes(node.members, depth + 1);
        continue;
      }
      row.uses = node.uses;
      row.definitions = node.definitions;
      const std::string& name = node.replaces.empty() ? node.name : node.replaces.back();
      if (node.served != "delegated" && reasons_.contains(name)) row.reason = reasons_.at(name);
      const char* keyword = "then";
      for (const ListedNode::Branch& branch : node.branches) {
        add_row(std::exchange(keyword, "else"), server_of(node), depth + 1);
        add_nodes(branch.nodes, depth + 2);
      }
    }
  }

  // A view may be made again for another part, so a use reads the latest row that gave its value.
  void find_edges() {
    std::unordered_map<ValueId, size_t> latest;
    for (size_t i = 0; i < rows_.size(); ++i) {
      for (const ValueId value : rows_[i].uses) {
        if (latest.contains(value)) edges_[latest.at(value)].to.push_back(i);
      }
      for (const ValueId value : rows_[i].definitions) {
        latest[value] = edges_.size();
        edges_.push_back({i});
      }
    }
    std::erase_if(edges_, [](const Edge& edge) { return edge.to.empty(); });
    std::set<size_t> free;
    std::multimap<size_t, size_t> ends;  // from a row to the lane that is free after it
    for (Edge& edge : edges_) {
      while (!ends.empty() && ends.begin()->first <= edge.from) {
        free.insert(ends.extract(ends.begin()).mapped());
      }
      edge.lane = free.empty() ? lane_count_++ : free.extract(free.begin()).value();
      ends.emplace(edge.to.back(), edge.lane);
    }
  }

  static size_t middle_of(size_t row) { return (row * kRowHeight) + (kRowHeight / 2); }

  // The first lane runs through the nodes' dots, and the others lie to its left.
  std::string path_of(const Edge& edge, size_t left) const {
    const size_t dots = left - kLaneWidth;
    const size_t x = dots - ((edge.lane + 1) * kLaneWidth);
    constexpr size_t kBend = kRowHeight / 3;
    std::string steps = fmt::format("M{} {}", dots, middle_of(edge.from));
    if (edge.to.back() == edge.from + 1) {
      steps += fmt::format("V{}", middle_of(edge.from + 1));
    } else {
      steps += fmt::format("Q{0} {1} {0} {2}V{3}", x, middle_of(edge.from),
                           middle_of(edge.from) + kBend, middle_of(edge.to.back()) - kBend);
      for (const size_t row : edge.to) {
        steps += fmt::format("M{0} {1}Q{0} {2} {3} {2}", x, middle_of(row) - kBend, middle_of(row),
                             dots);
      }
    }
    return fmt::format("<path style=\"--server:{}\" d=\"{}\"/>\n",
                       servers_.at(rows_[edge.from].server).colour, steps);
  }

  std::string row_as_svg(size_t index, size_t left, size_t width) const {
    const GraphRow& row = rows_[index];
    const size_t x = left + (2 * row.depth * kLetterWidth);
    const std::string call =
        row.call.size() > kLongestCall ? row.call.substr(0, kLongestCall) + "..." : row.call;
    const std::string dot = row.is_heading ? ""
                                           : fmt::format(R"(<circle cx="{}" cy="{}" r="4"/>)",
                                                         left - kLaneWidth, middle_of(index));
    return fmt::format(
        R"(<g{} style="--server:{}"><title>{}: {}</title>{}<rect x="{}" y="{}" width="{}" )"
        R"(height="{}" rx="3"/><text x="{}" y="{}">{}<tspan class="note">  {}</tspan>)"
        "<tspan class=\"reason\">  {}</tspan></text></g>\n",
        row.is_heading ? " class=\"heading\"" : "", servers_.at(row.server).colour,
        escaped(row.server), escaped(row.call), dot, x, (index * kRowHeight) + 1, width - x,
        kRowHeight - 2, x + 6, middle_of(index) + 4, escaped(call), escaped(row.note),
        escaped(core::printable_line(row.reason)));
  }

  std::map<std::string, std::string> reasons_;  // by node
  std::vector<GraphRow> rows_;
  std::vector<Edge> edges_;
  std::map<std::string, Server> servers_;
  size_t delegate_count_ = 0;
  size_t kernel_count_ = 0;
  size_t lane_count_ = 0;
};

}  // namespace

std::string graph_as_html(core::graph::Catalog& catalog, const core::graph::Program& program) {
  const Listing listing = list_program(catalog, program);
  std::string body = fmt::format(
      "<p>Each run in the {} dialect, on {}. Weights are not drawn, and neither is what runs once, "
      "at load ({}).</p>\n",
      to_string(program.dialect), escaped(to_string(&core::kHost, catalog.device)),
      core::count_of(listing.constants.size(), "node"));
  std::vector<std::string> lines = describe_partitions(summaries_of(program), program.left_out);
  lines.insert(lines.end(), program.remarks.begin(), program.remarks.end());
  if (!lines.empty()) {
    body += "<details open><summary>Parts, and what is left out</summary>\n<ul>\n";
    for (const std::string& line : lines) body += "<li><samp>" + escaped(line) + "</samp></li>\n";
    body += "</ul></details>\n";
  }
  const Drawing drawing(program, listing);
  return html_page(program.name, body + drawing.legend() + drawing.svg());
}

}  // namespace opyard::cli
