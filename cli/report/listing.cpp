#include "cli/report/listing.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/report/values.hpp"
#include "core/ir/literals.hpp"
#include "core/support/abi.hpp"
#include "core/support/json.hpp"
#include "program/passes/memory_plan.hpp"
#include "program/run/inputs.hpp"

namespace opyard::cli {
namespace {

using namespace core::graph;
using core::Json;

struct ListedResult {
  std::string name;
  std::string dtype;  // empty unless the export recorded an example
  std::vector<int64_t> shape;
  std::optional<uint64_t> offset;  // in the arena
  uint64_t bytes = 0;
};

struct ListedNode {
  struct Branch {
    std::vector<ListedNode> nodes;
    std::vector<std::string> outputs;
  };

  std::string name;
  std::string op;
  std::vector<std::string> arguments;
  std::string served;  // empty unless it is a call
  std::string plugin;
  std::vector<ListedResult> results;
  std::vector<Branch> branches;
  std::string fusion;
  std::vector<std::string> replaces;
};

struct Listing {
  std::vector<std::string> inputs;
  std::vector<ListedNode> constants;
  ListedNode::Branch body;
  std::optional<uint64_t> arena_bytes;
};

class Lister {
 public:
  Lister(Catalog& catalog, const Program& program) : catalog_(catalog), program_(program) {
    if (has_arena()) memory_ = plan_memory(catalog, program);
  }

  Listing run() {
    Listing listing{.constants = nodes_of(program_.constants),
                    .body = branch_of(program_.graph.body)};
    for (const Input& input : program_.inputs)
      listing.inputs.push_back(describe_input(program_, input));
    if (has_arena()) listing.arena_bytes = memory_.bytes;
    return listing;
  }

 private:
  bool has_arena() const {
    return program_.dialect == core::Dialect::Execution && catalog_.device != Device::meta();
  }

  std::string text_of(const Operand& operand) const {
    return operand_text(operand, [&](ValueId value) { return program_.graph.values[value].name; });
  }

  ListedResult result_of(const Operand& result) const {
    ListedResult listed{result.kind == Operand::Kind::Constant ? "_" : text_of(result)};
    if (result.kind != Operand::Kind::Computed) return listed;
    const ValueInfo& info = program_.graph.values[result.value];
    if (info.example) {
      listed.dtype = to_string(info.dtype);
      listed.shape = info.example->sizes;
    }
    if (const auto block = memory_.blocks.find(result.value); block != memory_.blocks.end()) {
      listed.offset = block->second.offset;
      listed.bytes = block->second.bytes;
    }
    return listed;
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

  ListedNode call_of(const Node& node) {
    if (node.runs_on_host) return {node.name, node.op, arguments_of(node), "host"};
    const Node call = node.out_variant.empty() ? node : as_out_variant(node);
    const Server server =
        catalog_.server(node.calls_out_variant ? call.op : node.op, program_.graph, node);
    return {call.name, call.op, arguments_of(call), std::string(to_string(server.service)),
            server.owner != nullptr ? server.owner->settings.name : ""};
  }

  ListedNode node_of(const Node& node) {
    ListedNode listed{node.name, node.op};
    if (node.kind == Node::Kind::Call) {
      listed = call_of(node);
    } else {
      for (const Argument& argument : node.arguments) {
        listed.arguments.push_back(text_of(argument.operand));
      }
    }
    for (const Operand& result : node.results) listed.results.push_back(result_of(result));
    for (const Block& branch : node.branches) listed.branches.push_back(branch_of(branch));
    return listed;
  }

  std::vector<ListedNode> nodes_of(const Block& block) {
    std::vector<ListedNode> nodes;
    for (const Node& node : block.nodes) {
      if (node.kind != Node::Kind::Fused) {
        nodes.push_back(node_of(node));
        continue;
      }
      for (const Node& call : node.branches[0].nodes)
        nodes.emplace_back(node_of(call)).fusion = node.op;
      for (const Node& replaced : node.branches[1].nodes) {
        nodes.back().replaces.push_back(replaced.name);
      }
    }
    return nodes;
  }

  ListedNode::Branch branch_of(const Block& block) {
    ListedNode::Branch branch{nodes_of(block)};
    for (const Operand& output : block.outputs) branch.outputs.push_back(text_of(output));
    return branch;
  }

  Catalog& catalog_;
  const Program& program_;
  MemoryPlan memory_;
};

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
  return json;
}

std::string joined(const std::vector<std::string>& texts) {
  return fmt::format("{}", fmt::join(texts, ", "));
}

std::string comment_on(const ListedNode& node) {
  std::vector<std::string> parts;
  for (const ListedResult& result : node.results) {
    if (result.dtype.empty()) continue;
    parts.push_back(fmt::format("{} [{}]", result.dtype, fmt::join(result.shape, ", ")));
    if (result.offset) parts.back() += fmt::format(" at arena+{}", *result.offset);
  }
  if (!node.served.empty() && node.served != "composite") {
    parts.push_back(node.served == "native" ? node.plugin : node.served);
  }
  if (!node.replaces.empty()) {
    parts.push_back(fmt::format("{} {}", node.fusion == node.op ? "fuses" : node.fusion + " for",
                                joined(node.replaces)));
  }
  return parts.empty() ? "" : fmt::format("  # {}", fmt::join(parts, "; "));
}

std::string lines_of(const std::vector<ListedNode>& nodes, const std::string& indent) {
  std::string text;
  for (const ListedNode& node : nodes) {
    std::vector<std::string> names(node.results.size());
    std::ranges::transform(node.results, names.begin(), &ListedResult::name);
    const bool has_results = std::ranges::count(names, "_") < std::ssize(names);
    text += fmt::format("{}{}{}({}){}\n", indent, has_results ? joined(names) + " = " : "", node.op,
                        joined(node.arguments), comment_on(node));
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
  const Listing listing = Lister(catalog, program).run();
  Json json = Json::report({{"program", program.name},
                            {"dialect", to_string(program.dialect)},
                            {"device", to_string(&core::kHost, catalog.device)},
                            {"inputs", listing.inputs},
                            {"constants", Json::list(listing.constants, node_as_json)},
                            {"nodes", Json::list(listing.body.nodes, node_as_json)},
                            {"outputs", listing.body.outputs},
                            {"remarks", Json::list(program.remarks)}});
  if (listing.arena_bytes) json.set("arena_bytes", listing.arena_bytes);
  return json.indented() + '\n';
}

std::string listing_as_text(Catalog& catalog, const Program& program) {
  const Listing listing = Lister(catalog, program).run();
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
  if (!program.remarks.empty()) text += '\n';
  for (const std::string& remark : program.remarks) text += fmt::format("# {}\n", remark);
  return text;
}

}  // namespace opyard::cli
