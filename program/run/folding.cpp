#include "program/run/folding.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <opyard/autograd.hpp>
#include <opyard/cxx/devices.hpp>
#include <set>

#include "core/call/fallback_policy.hpp"
#include "core/registry/look_up.hpp"
#include "program/model/tensors.hpp"
#include "program/run/interpreter.hpp"

namespace opyard::core::graph {
namespace {

using Failures = std::map<ValueId, std::string>;  // why each value could not be made

const std::string* failure_in(const Node& node, const Failures& failures) {
  const std::string* found = nullptr;
  for_each_use(node, [&](ValueId value) {
    if (const auto failure = failures.find(value); failure != failures.end())
      found = &failure->second;
  });
  return found;
}

// What the memory happened to hold would otherwise go into a delegate's blob, and into its key.
void clear_if_uninitialised(const Node& node, std::span<const oy_value> results) {
  if (!node.op.starts_with("aten::empty") && !node.op.starts_with("aten::new_empty")) return;
  const oy_tensor& made = *results[0].as_tensor;
  if (made.device.type == OY_DEVICE_CPU && made.data != nullptr) {
    std::memset(made.storage->base, 0, made.storage->bytes);
  }
}

void unfuse(Block& block, const Failures& failures, std::set<std::string>& remarks) {
  std::vector<Node> nodes;
  for (Node& node : block.nodes) {
    for (Block& branch : node.branches) unfuse(branch, failures, remarks);
    const std::string* why = node.kind == Node::Kind::Fused ? failure_in(node, failures) : nullptr;
    if (why == nullptr) {
      nodes.push_back(std::move(node));
      continue;
    }
    remarks.insert(fmt::format("{} is not used everywhere: {}", node.op, *why));
    for (Node& original : node.branches[1].nodes) {
      for_each_result(original, [&](ValueId value) {
        if (std::ranges::count(node.to_reorder, value) > 0) original.to_reorder.push_back(value);
      });
      nodes.push_back(std::move(original));
    }
  }
  block.nodes = std::move(nodes);
}

}  // namespace

std::vector<Weight> compute_constants(Runtime& runtime, Device device, Program& program,
                                      std::vector<Weight> weights, Unpacking& unpacking) {
  Graph& graph = program.graph;
  Block& block = program.constants;
  if (block.nodes.empty()) return {};
  const std::vector<bool> used = find_used(graph);
  for (const Node& node : block.nodes) {
    for_each_result(node, [&](ValueId value) {
      if (used[value]) block.outputs.push_back(Operand::of(value));
    });
  }
  const Plan plan = runtime.read([&](const Registry& registry) {
    require_operators(registry, graph, block, device);
    return make_plan(registry, graph, block, device);
  });
  std::vector<Value> values(graph.values.size());
  for (Weight& weight : weights) values[weight.value] = boxed(std::move(weight.tensor));

  Failures failures;
  const auto call = [&](const Step& step, std::span<const oy_value> arguments,
                        std::span<oy_value> results) {
    try {
      if (const std::string* why = failure_in(*step.node, failures)) throw Error(OY_INTERNAL, *why);
      call_step(step, arguments, results);
      clear_if_uninitialised(*step.node, results);
    } catch (const Error& error) {
      if (!step.node->may_decline) throw;
      const std::string_view why = error.what();
      for_each_result(*step.node,
                      [&](ValueId value) { failures[value] = why.substr(0, why.find('\n')); });
      results = {};
    }
    unpacking.note_call(*step.node, arguments, results);
  };
  const RuntimeRef host(&kHost, &runtime);
  const NoGrad no_grad(host);
  const OneTimeWork at_load;
  const std::vector<Value> results =
      interpret(plan, std::move(values), host.handle("aten::copy_"), {.call = call});
  DeviceRef(host, device).synchronize();

  std::vector<Weight> constants = unpacking.finish(graph);
  for (size_t i = 0; i < results.size(); ++i) {
    const ValueId value = block.outputs[i].value;
    if (failures.contains(value)) continue;
    constants.push_back({graph.values[value].name, value, value_as<Tensor>(results[i].get())});
  }
  if (failures.empty()) return constants;
  std::set<std::string> remarks;
  unfuse(graph.body, failures, remarks);
  std::ranges::copy(remarks, std::back_inserter(program.remarks));
  std::erase_if(block.nodes, [&](const Node& node) {
    bool has_failed = false;
    for_each_result(node, [&](ValueId value) { has_failed |= failures.contains(value); });
    return has_failed;
  });
  return constants;
}

}  // namespace opyard::core::graph
