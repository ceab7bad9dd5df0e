#include "cli/report/listing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/run/profile_report.hpp"
#include "core/ir/literals.hpp"
#include "core/support/abi.hpp"
#include "program/passes/memory_plan.hpp"
#include "program/run/inputs.hpp"

namespace opyard::cli {
namespace {

using namespace core::graph;
using core::Json;

class Lister {
 public:
  Lister(Catalog& catalog, const Program& program) : catalog_(catalog), program_(program) {
    if (has_arena()) memory_ = plan_memory(catalog, program);
  }

  Json run() {
    Json inputs = Json::array();
    for (const Input& input : program_.inputs) inputs.push_back(describe_input(program_, input));
    Json listing = {{"version", core::kReportVersion},
                    {"program", program_.name},
                    {"dialect", to_string(program_.dialect)},
                    {"device", to_string(&core::kHost, catalog_.device)},
                    {"inputs", inputs},
                    {"constants", nodes_of(program_.constants)},
                    {"nodes", nodes_of(program_.graph.body)},
                    {"outputs", texts_of(program_.graph.body.outputs)},
                    {"remarks", program_.remarks}};
    if (has_arena()) listing["arena_bytes"] = memory_.bytes;
    return listing;
  }

 private:
  bool has_arena() const {
    return program_.dialect == core::Dialect::Execution && catalog_.device == Device::cpu();
  }

  std::string text_of(const Operand& operand) const {
    return operand_text(operand, [&](ValueId value) { return program_.graph.values[value].name; });
  }

  Json texts_of(std::span<const Operand> operands) const {
    Json texts = Json::array();
    for (const Operand& operand : operands) texts.push_back(text_of(operand));
    return texts;
  }

  Json result_of(const Operand& result) const {
    Json json = {{"name", result.kind == Operand::Kind::Constant ? "_" : text_of(result)}};
    if (result.kind != Operand::Kind::Computed) return json;
    const ValueInfo& info = program_.graph.values[result.value];
    if (info.example) {
      json["dtype"] = to_string(info.dtype);
      json["shape"] = info.example->sizes;
    }
    if (const auto block = memory_.blocks.find(result.value); block != memory_.blocks.end()) {
      json["offset"] = block->second.offset;
      json["bytes"] = block->second.bytes;
    }
    return json;
  }

  // As Python would have them: by position as far as that goes, and without the defaults.
  std::vector<std::string> arguments_of(const Node& call) {
    std::vector<std::string> texts;
    bool needs_keywords = false;
    for (const core::Parameter& parameter : catalog_.facts(call.op).schema.arguments) {
      const Operand* operand = find_argument(call, parameter.name);
      const std::string text = operand != nullptr ? text_of(*operand) : "";
      if (operand == nullptr ||
          (parameter.default_value && text == literal_text(default_value(parameter).get()))) {
        needs_keywords = true;
        continue;
      }
      needs_keywords |= parameter.keyword_only;
      texts.push_back(needs_keywords ? parameter.name + '=' + text : text);
    }
    return texts;
  }

  // The out-variant's own arguments, in which each result stands for its place in memory.
  Node as_out_variant(Node call) {
    call.op = call.out_variant;
    const std::vector<core::Parameter>& parameters = catalog_.facts(call.op).schema.arguments;
    const size_t first = parameters.size() - call.results.size();
    for (size_t i = 0; i < call.results.size(); ++i) {
      call.arguments.push_back({parameters[first + i].name, call.results[i]});
    }
    return call;
  }

  Json call_of(const Node& node) {
    const Node call = node.out_variant.empty() ? node : as_out_variant(node);
    Json json = {{"name", call.name}, {"op", call.op}, {"arguments", arguments_of(call)}};
    const Server server =
        catalog_.server(node.calls_out_variant ? call.op : node.op, program_.graph, node);
    json["served"] = to_string(server.service);
    json["plugin"] = server.owner != nullptr ? server.owner->settings.name : "";
    return json;
  }

  Json node_of(const Node& node) {
    Json json = {{"name", node.name}, {"op", node.op}, {"arguments", Json::array()}};
    if (node.kind == Node::Kind::Call) {
      json = call_of(node);
    } else {
      for (const Argument& argument : node.arguments)
        json["arguments"].push_back(text_of(argument.operand));
    }
    json["results"] = Json::array();
    for (const Operand& result : node.results) json["results"].push_back(result_of(result));
    for (const Block& branch : node.branches) {
      json["branches"].push_back(
          {{"nodes", nodes_of(branch)}, {"outputs", texts_of(branch.outputs)}});
    }
    return json;
  }

  Json nodes_of(const Block& block) {
    Json nodes = Json::array();
    for (const Node& node : block.nodes) {
      if (node.kind != Node::Kind::Fused) {
        nodes.push_back(node_of(node));
        continue;
      }
      for (const Node& call : node.branches[0].nodes) {
        nodes.emplace_back(node_of(call))["fusion"] = node.op;
      }
      for (const Node& replaced : node.branches[1].nodes)
        nodes.back()["replaces"].push_back(replaced.name);
    }
    return nodes;
  }

  Catalog& catalog_;
  const Program& program_;
  MemoryPlan memory_;
};

std::string joined(const Json& texts) {
  return fmt::format("{}", fmt::join(texts.get<std::vector<std::string>>(), ", "));
}

std::string comment_on(const Json& node) {
  std::vector<std::string> parts;
  for (const Json& result : node["results"]) {
    if (!result.contains("dtype")) continue;
    parts.push_back(fmt::format("{} [{}]", result["dtype"].get<std::string>(),
                                fmt::join(result["shape"].get<std::vector<int64_t>>(), ", ")));
    if (result.contains("offset"))
      parts.back() += fmt::format(" at arena+{}", result["offset"].dump());
  }
  const std::string served = node.value("served", "composite");
  if (served != "composite")
    parts.push_back(served == "native" ? node.value("plugin", "") : served);
  if (node.contains("replaces")) {
    const std::string fusion = node["fusion"];
    parts.push_back(fmt::format("{} {}", fusion == node.value("op", "") ? "fuses" : fusion + " for",
                                joined(node["replaces"])));
  }
  return parts.empty() ? "" : fmt::format("  # {}", fmt::join(parts, "; "));
}

std::string lines_of(const Json& nodes, const std::string& indent) {
  std::string text;
  for (const Json& node : nodes) {
    Json names = Json::array();
    for (const Json& result : node["results"]) names.push_back(result["name"]);
    const bool has_results =
        std::ranges::any_of(names, [](const Json& each) { return each != "_"; });
    text += fmt::format("{}{}{}({}){}\n", indent, has_results ? joined(names) + " = " : "",
                        node["op"].get<std::string>(), joined(node["arguments"]), comment_on(node));
    const char* keyword = "then";
    for (const Json& branch : node.value("branches", Json::array())) {
      text += fmt::format("{0}{1}:\n{2}{0}  return {3}\n", indent, std::exchange(keyword, "else"),
                          lines_of(branch["nodes"], indent + "  "), joined(branch["outputs"]));
    }
  }
  return text;
}

}  // namespace

core::Dialect dialect_named(std::string_view name) {
  return static_cast<core::Dialect>(std::ranges::find(core::kDialectNames, name) -
                                    core::kDialectNames.begin());
}

Json listing_as_json(Catalog& catalog, const Program& program) {
  return Lister(catalog, program).run();
}

std::string listing_as_text(const Json& listing) {
  std::string text =
      fmt::format("# {} in the {} dialect, on {}\n", listing["program"].get<std::string>(),
                  listing["dialect"].get<std::string>(), listing["device"].get<std::string>());
  for (const Json& input : listing["inputs"])
    text += fmt::format("# input {}\n", input.get<std::string>());
  if (listing.contains("arena_bytes")) {
    text += fmt::format("# arena: {} at the shapes of the export\n",
                        format_bytes(listing["arena_bytes"].get<uint64_t>()));
  }
  if (!listing["constants"].empty()) {
    text += "\n# once, at load\n" + lines_of(listing["constants"], "") + "\n# in each run\n";
  }
  text += lines_of(listing["nodes"], "") + "return " + joined(listing["outputs"]) + '\n';
  if (!listing["remarks"].empty()) text += '\n';
  for (const Json& remark : listing["remarks"])
    text += fmt::format("# {}\n", remark.get<std::string>());
  return text;
}

}  // namespace opyard::cli
