#include "cli/report/listing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/report/listed_program.hpp"
#include "cli/report/partitions.hpp"
#include "cli/report/values.hpp"
#include "core/support/abi.hpp"
#include "core/support/json.hpp"
#include "core/support/text.hpp"
#include "program/model/part.hpp"

namespace opyard::cli {
namespace {

using namespace core::graph;
using core::Json;

Json result_as_json(const ListedResult& result) {
  Json json = Json::object({{"name", result.name}});
  if (!result.dtype.empty()) {
    json.set("dtype", result.dtype);
    json.set("shape", result.shape);
  }
  if (result.offset) {
    json.set("offset", result.offset);
    json.set("bytes", result.bytes);
  }
  return json;
}

Json node_as_json(const ListedNode& node) {
  Json json = Json::object({{"name", node.name}, {"op", node.op}, {"arguments", node.arguments}});
  if (!node.served.empty()) {
    json.set("served", node.served);
    json.set("plugin", node.plugin);
  }
  json.set("results", Json::list(node.results, result_as_json));
  const auto branch_as_json = [](const ListedNode::Branch& branch) {
    return Json::object(
        {{"nodes", Json::list(branch.nodes, node_as_json)}, {"outputs", branch.outputs}});
  };
  if (!node.branches.empty()) json.set("branches", Json::list(node.branches, branch_as_json));
  if (!node.fusion.empty()) json.set("fusion", node.fusion);
  if (!node.replaces.empty()) json.set("replaces", node.replaces);
  if (!node.members.empty()) json.set("members", Json::list(node.members, node_as_json));
  if (!node.updates.empty()) json.set("updates", node.updates);
  return json;
}

std::string joined(const std::vector<std::string>& texts) {
  return fmt::format("{}", fmt::join(texts, ", "));
}

std::string lines_of(const std::vector<ListedNode>& nodes, const std::string& indent) {
  std::string text;
  for (const ListedNode& node : nodes) {
    const std::string comment = comment_on(node);
    text +=
        fmt::format("{}{}{}{}\n", indent, call_text(node), comment.empty() ? "" : "  # ", comment);
    text += lines_of(node.members, indent + "  ");
    const char* keyword = "then";
    for (const ListedNode::Branch& branch : node.branches) {
      text += fmt::format("{0}{1}:\n{2}{0}  return {3}\n", indent, std::exchange(keyword, "else"),
                          lines_of(branch.nodes, indent + "  "), joined(branch.outputs));
    }
  }
  return text;
}

}  // namespace

core::Dialect dialect_named(std::string_view name) {
  return static_cast<core::Dialect>(std::ranges::find(core::kDialectNames, name) -
                                    core::kDialectNames.begin());
}

std::string listing_as_json(Catalog& catalog, const Program& program) {
  const Listing listing = list_program(catalog, program);
  Json json = Json::report({{"program", program.name},
                            {"dialect", to_string(program.dialect)},
                            {"device", to_string(&core::kHost, catalog.device)},
                            {"inputs", listing.inputs},
                            {"constants", Json::list(listing.constants, node_as_json)},
                            {"nodes", Json::list(listing.body.nodes, node_as_json)},
                            {"outputs", listing.body.outputs},
                            {"remarks", Json::list(program.remarks)}});
  add_partitions(json, summaries_of(program), program.left_out);
  if (listing.arena_bytes) json.set("arena_bytes", listing.arena_bytes);
  return json.indented() + '\n';
}

std::string listing_as_text(Catalog& catalog, const Program& program) {
  const Listing listing = list_program(catalog, program);
  std::string text =
      fmt::format("# {} in the {} dialect, on {}\n", program.name, to_string(program.dialect),
                  to_string(&core::kHost, catalog.device));
  for (const std::string& input : listing.inputs) text += fmt::format("# input {}\n", input);
  if (listing.arena_bytes) {
    text += fmt::format("# arena: {} at the shapes of the export\n",
                        format_bytes(*listing.arena_bytes));
  }
  if (!listing.constants.empty()) {
    text += "\n# once, at load\n" + lines_of(listing.constants, "") + "\n# in each run\n";
  }
  text += lines_of(listing.body.nodes, "") + "return " + joined(listing.body.outputs) + '\n';
  if (!program.parts.empty() || !program.left_out.empty() || !program.remarks.empty()) text += '\n';
  for (const std::string& line : describe_partitions(summaries_of(program), program.left_out)) {
    text += fmt::format("# {}\n", core::indent_rest(line, "#   "));
  }
  for (const std::string& remark : program.remarks) text += fmt::format("# {}\n", remark);
  return text;
}

}  // namespace opyard::cli
