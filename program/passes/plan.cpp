#include "program/passes/plan.hpp"

#include <algorithm>
#include <map>

#include "core/registry/not_found.hpp"
#include "core/support/abi.hpp"
#include "core/support/text.hpp"
#include "program/passes/coverage.hpp"

namespace opyard::core::graph {
namespace {

// The operator that a node calls, if any.
std::string_view operator_of(const Graph& graph, const Node& node) {
  if (node.kind == Node::Kind::Call) return node.op;
  if (node.kind != Node::Kind::Cond) return {};
  return tag_of(graph.values, node.arguments[0].operand) == OY_TAG_TENSOR ? "aten::item" : "";
}

// What a fusion replaced runs only if the fusion is declined, so it need not be able to.
void for_each_needed(const Block& block, const std::function<void(const Node&)>& visit) {
  for (const Node& node : block.nodes) {
    const size_t count = node.kind == Node::Kind::Fused ? 1 : node.branches.size();
    for (size_t i = 0; i < count; ++i) for_each_needed(node.branches[i], visit);
    visit(node);
  }
}

// A branch frees only its own values. What it uses of those around it dies after its node.
void find_deaths(Plan& plan, std::vector<bool>& is_needed) {
  for (const Node& node : plan.block->nodes) {
    for_each_result(node, [&](ValueId value) { is_needed[value] = false; });
  }
  for (const Operand& output : plan.block->outputs) {
    for_each_value(output, [&](ValueId value) { is_needed[value] = true; });
  }
  for (size_t i = plan.steps.size(); i-- > 0;) {
    Step& step = plan.steps[i];
    const auto note = [&](ValueId value) {
      if (!is_needed[value]) step.dead.push_back(value);
      is_needed[value] = true;
    };
    for_each_result(*step.node, note);
    for_each_use(*step.node, note);
    for (Plan& branch : step.branches) find_deaths(branch, is_needed);
  }
}

Plan plan_block(const Registry& registry, const Graph& graph, const Block& block, Device device,
                uint32_t first_number) {
  Plan plan{&graph, &block, {}, first_number};
  plan.steps.reserve(block.nodes.size());
  for (const Node& node : block.nodes) {
    Step& step = plan.steps.emplace_back(Step{.node = &node, .number = plan.next_number++});
    for (const Block& branch : node.branches) {
      step.branches.push_back(plan_block(registry, graph, branch, device, plan.next_number));
      plan.next_number = step.branches.back().next_number;
    }
    step.op = registry.find(operator_of(graph, node));
    if (node.kind != Node::Kind::Call) continue;
    if (step.op == nullptr || step.op->definition == nullptr) refuse_undefined(registry, node.op);
    bind_call(graph, node.runs_on_host ? Device::cpu() : device, step);
    if (node.calls_out_variant) {
      step.out_call = std::make_unique<OutCall>(registry, graph, node, device);
    }
  }
  return plan;
}

}  // namespace

void require_operators(const Registry& registry, const Graph& graph, const Block& block,
                       Device device) {
  const Key& backend = backend_key(registry, device);
  struct Lack {
    size_t count = 0;
    std::string dtypes;
  };
  std::map<std::string, Lack> missing;
  for_each_needed(block, [&](const Node& node) {
    const std::string_view op = operator_of(graph, node);
    if (op.empty() || node.calls_out_variant || node.runs_on_host) return;
    const Coverage coverage = cover(registry, op, backend, dtypes_of(registry, graph, node));
    if (coverage.service != Service::Missing) return;
    Lack& lack = missing[fmt::format("{} {}", op, coverage.lack)];
    if (lack.count++ > 0 || coverage.allowed.empty()) return;
    std::vector<std::string> allowed;
    allowed.reserve(coverage.allowed.size());
    for (const DType dtype : coverage.allowed) allowed.push_back(to_string(dtype));
    lack.dtypes = fmt::format("\n    In node \"{}\" it takes only {}.", node.name,
                              list_in_words(allowed, "or"));
  });
  if (missing.empty()) return;
  std::string lines;
  for (const auto& [what, lack] : missing) {
    lines += fmt::format("\n  {} ({}){}", what, count_of(lack.count, "node"), lack.dtypes);
  }
  fail(OY_NOT_IMPLEMENTED, "{} cannot run on {}:{}\n  List a plugin for each in the manifest.{}{}",
       count_of(missing.size(), "operator"), to_string(&kHost, device), lines,
       lines.find("\n  aten::") != std::string::npos
           ? " If the program is not decomposed yet, and none of its custom operators writes to "
             "an argument or has side effects, run_decompositions() may rid it of aten's."
           : " The plugin torch_stable loads libraries such as torchvision's.",
       describe_absent_plugins(registry.deployment));
}

Plan make_plan(const Registry& registry, const Graph& graph, const Block& block, Device device) {
  Plan plan = plan_block(registry, graph, block, device, 1);
  std::vector<bool> is_needed(graph.values.size());
  find_deaths(plan, is_needed);
  return plan;
}

}  // namespace opyard::core::graph
