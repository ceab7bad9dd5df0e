#include "program/run/executable.hpp"

#include <algorithm>
#include <opyard/cxx/devices.hpp>

#include "core/registry/look_up.hpp"
#include "core/support/abi.hpp"
#include "program/passes/aliases.hpp"
#include "program/passes/lower.hpp"
#include "program/run/delegation/shared_weights.hpp"
#include "program/run/folding.hpp"
#include "program/run/weights.hpp"

namespace opyard::core::graph {

Executable::Executable(Runtime& runtime, Program source, Device device, Dialect dialect,
                       Purpose purpose)
    : runtime(runtime.shared_from_this()),
      program(std::move(source)),
      device(device),
      copy(&operator_handle(runtime, "aten::copy_")),
      reload_watch(runtime, device) {
  const Graph& graph = program.graph;
  const auto named = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", program.name, error.what());
    }
  };
  const auto make_body_plan = [&] {
    plan = runtime.read([&](const Registry& registry) {
      if (purpose != Purpose::Audit) require_operators(registry, graph, graph.body, device);
      return make_plan(registry, graph, graph.body, device);
    });
    plan.reload_watch = &reload_watch;
  };
  Unpacking unpacking;
  {
    Catalog catalog(runtime, device);
    // On meta nothing is computed, so there is nothing to gain.
    lower(catalog, program, device == Device::meta() ? Dialect::ATen : dialect);
    named(make_body_plan);
    reload_watch.note_needs(program);
    const Aliases aliases(catalog, program);
    written = aliases.written;
    named([&] { input_needs = find_input_needs(program, aliases); });
    if (purpose == Purpose::Run) unpacking = Unpacking(catalog, program);
  }
  DeviceRef({&kHost, &runtime}, device).info();
  share_weights_with_parts(program);
  std::vector<Weight> weights = load_weights(purpose);
  for (const std::shared_ptr<Part>& part : program.parts) {
    parts.emplace_back(runtime, device, part, program.name);
  }
  if (purpose == Purpose::Run || purpose == Purpose::Compare) {
    named([&] { prepare_all(parts); });
  }
  named([&] {
    const size_t remark_count = program.remarks.size();
    std::ranges::move(compute_constants(runtime, device, program, std::move(weights), unpacking),
                      std::back_inserter(shared_weights));
    const bool has_undone_a_fusion = program.remarks.size() != remark_count;
    if (has_undone_a_fusion || !unpacking.is_empty()) make_body_plan();
  });
  written.resize(graph.values.size());
  std::erase_if(shared_weights,
                [used = find_used(graph)](const Weight& weight) { return !used[weight.value]; });
  for (const Weight& weight : shared_weights) shared_storages.insert(weight.tensor.get()->storage);
  for (const Output& output : program.outputs) answer_count += output.written_to ? 0 : 1;
}

// Keeps those that the body uses, and gives those and the ones that the constants are made from.
std::vector<Weight> Executable::load_weights(Purpose purpose) {
  std::set<const oy_storage*> written_storages;
  for (const Weight& weight : program.weights) {
    if (written[weight.value]) written_storages.insert(weight.tensor.get()->storage);
  }
  const bool runs = purpose != Purpose::List;
  const std::vector<bool> in_body =
      runs ? find_used(program.graph) : std::vector<bool>(program.graph.values.size());
  std::vector<bool> used = in_body;
  for (const Node& node : program.constants.nodes) {
    for_each_use(node, [&](ValueId value) { used[value] = true; });
  }
  std::vector<Weight> weights;
  for (Weight& weight : program.weights) {
    if (!written_storages.contains(weight.tensor.get()->storage)) {
      if (used[weight.value]) weights.push_back(weight);
    } else if (runs) {
      initial_state.push_back(weight);
    }
    weight.stored = nullptr;
  }
  const Device host = device == Device::meta() ? device : Device::cpu();
  initial_state = place_weights(initial_state, *runtime, host, Access::ReadOnly);
  if (host == Device::cpu()) release_zeros(initial_state);
  const auto for_host = std::ranges::stable_partition(weights, [&](const Weight& weight) {
    return !program.graph.values[weight.value].is_on_host;
  });
  const std::vector<Weight> on_host = place_weights(for_host, *runtime, host, Access::ReadOnly);
  weights = place_weights({weights.begin(), for_host.begin()}, *runtime, device, Access::ReadOnly);
  weights.insert(weights.end(), on_host.begin(), on_host.end());
  std::ranges::copy_if(weights, std::back_inserter(shared_weights),
                       [&](const Weight& weight) { return in_body[weight.value]; });
  return weights;
}

std::vector<Value> Executable::run_part(const PartCall& call, const Hooks& hooks) const {
  if (reload_watch.may_delegate(call.node))
    return call.runner.run(call.arguments, call.symbols, hooks);
  return call.runner.run_without_delegate(call.arguments, hooks);
}

void Executable::require_open() const {
  if (runtime->is_closed()) {
    fail(OY_INVALID_ARGUMENT, "{} cannot run: its runtime has been closed.", program.name);
  }
  reload_watch.require_runnable();
}

}  // namespace opyard::core::graph
