#include "core/graph/executable.hpp"

#include <algorithm>
#include <opyard/cxx/devices.hpp>

#include "core/graph/folding.hpp"
#include "core/graph/lower/aliases.hpp"
#include "core/graph/lower/lower.hpp"
#include "core/graph/weights.hpp"
#include "core/host/look_up.hpp"
#include "core/support/abi.hpp"

namespace opyard::core::graph {

Executable::Executable(Runtime& runtime, Program source, Device device, Dialect dialect)
    : runtime(runtime.shared_from_this()),
      program(std::move(source)),
      device(device),
      copy(&operator_handle(runtime, "aten::copy_")) {
  const Graph& graph = program.graph;
  const auto named = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", program.name, error.what());
    }
  };
  const auto make_body_plan = [&] {
    plan = runtime.read(
        [&](const Registry& registry) { return make_plan(registry, graph, graph.body, device); });
  };
  {
    Catalog catalog(runtime, device);
    // On meta nothing is computed, so there is nothing to gain.
    lower(catalog, program, device == Device::meta() ? Dialect::ATen : dialect);
    named(make_body_plan);
    written = Aliases(catalog, program).written;
  }
  DeviceRef({&kHost, &runtime}, device).info();
  place_shared_weights();
  named([&] {
    const size_t remark_count = program.remarks.size();
    std::ranges::move(compute_constants(runtime, device, program, shared_weights),
                      std::back_inserter(shared_weights));
    if (program.remarks.size() != remark_count) make_body_plan();  // a fusion has been undone
  });
  std::erase_if(shared_weights,
                [used = find_used(graph)](const Weight& weight) { return !used[weight.value]; });
  for (const Weight& weight : shared_weights) shared_storages.insert(weight.tensor.get()->storage);
  for (const Output& output : program.outputs) answer_count += output.written_to ? 0 : 1;
}

void Executable::place_shared_weights() {
  std::set<const oy_storage*> written_storages;
  for (const Weight& weight : program.weights) {
    if (written[weight.value]) written_storages.insert(weight.tensor.get()->storage);
  }
  std::vector<bool> used = find_used(program.graph);
  for (const Node& node : program.constants.nodes) {
    for_each_use(node, [&](ValueId value) { used[value] = true; });
  }
  for (const Weight& weight : program.weights) {
    if (written_storages.contains(weight.tensor.get()->storage)) {
      initial_state.push_back(weight);
    } else if (used[weight.value]) {
      shared_weights.push_back(weight);
    }
  }
  shared_weights = place_weights(shared_weights, *runtime, device, Access::ReadOnly);
}

void Executable::require_open() const {
  if (runtime->is_closed()) {
    fail(OY_INVALID_ARGUMENT, "{} cannot run: its runtime has been closed.", program.name);
  }
}

}  // namespace opyard::core::graph
