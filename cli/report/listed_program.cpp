#include "cli/report/listed_program.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/ir/literals.hpp"
#include "core/support/text.hpp"
#include "program/model/part.hpp"
#include "program/passes/memory_plan.hpp"
#include "program/run/inputs.hpp"

namespace opyard::cli {
namespace {

using namespace core::graph;

class Lister {
 public:
  Lister(Catalog& catalog, const Program& program, const Part* part = nullptr)
      : catalog_(catalog), program_(program), part_(part) {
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
    if (part_ != nullptr)
      return {node.name, node.op, arguments_of(node), "delegated", part_->delegate->name};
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
    const auto number_of = [&](ValueId value) { return part_ ? part_->sources[value] : value; };
    for (const Argument& argument : node.arguments) {
      for_each_value(argument.operand,
                     [&](ValueId each) { listed.uses.push_back(number_of(each)); });
    }
    for_each_result(node, [&](ValueId each) { listed.definitions.push_back(number_of(each)); });
    if (node.kind == Node::Kind::Part) add_members(node, listed);
    return listed;
  }

  void add_members(const Node& node, ListedNode& listed) {
    const Part& part = *program_.parts[node.part];
    listed.served = "delegated";
    listed.plugin = part.delegate->name;
    listed.members = Lister(catalog_, part.program, &part).nodes_of(part.program.graph.body);
    for (const size_t index : node.written_arguments)
      listed.updates.push_back(listed.arguments[index]);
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
  const Part* part_;  // if the program is one's
  MemoryPlan memory_;
};

}  // namespace

Listing list_program(Catalog& catalog, const Program& program) {
  return Lister(catalog, program).run();
}

std::string call_text(const ListedNode& node) {
  std::vector<std::string> names(node.results.size());
  std::ranges::transform(node.results, names.begin(), &ListedResult::name);
  const bool has_results = std::ranges::count(names, "_") < std::ssize(names);
  return fmt::format("{}{}({})", has_results ? fmt::format("{} = ", fmt::join(names, ", ")) : "",
                     node.op, fmt::join(node.arguments, ", "));
}

std::string comment_on(const ListedNode& node) {
  std::vector<std::string> parts;
  for (const ListedResult& result : node.results) {
    if (result.dtype.empty()) continue;
    parts.push_back(fmt::format("{} [{}]", result.dtype, fmt::join(result.shape, ", ")));
    if (result.offset) parts.back() += fmt::format(" at arena+{}", *result.offset);
  }
  if (!node.served.empty() && node.served != "composite") {
    const bool is_named = node.served == "native" || node.served == "delegated";
    parts.push_back(is_named ? node.plugin : node.served);
  }
  if (!node.replaces.empty()) {
    parts.push_back(fmt::format("{} {}", node.fusion == node.op ? "fuses" : node.fusion + " for",
                                fmt::join(node.replaces, ", ")));
  }
  if (!node.members.empty()) parts.push_back(core::count_of(node.members.size(), "node"));
  if (!node.updates.empty())
    parts.push_back(fmt::format("updates {}", fmt::join(node.updates, ", ")));
  return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace opyard::cli
