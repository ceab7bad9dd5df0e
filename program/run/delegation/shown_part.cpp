#include "program/run/delegation/shown_part.hpp"

#include <algorithm>
#include <opyard/cxx/operator.hpp>

#include "core/support/abi.hpp"
#include "program/passes/delegation/presenter.hpp"
#include "program/run/delegation/shared_weights.hpp"
#include "program/run/folding.hpp"

namespace opyard::core::graph {
namespace {

std::map<ValueId, Tensor> compute_constants_of(const Part& part, Runtime& runtime) {
  std::vector<Weight> constants = read_weights(part, runtime);
  if (!part.program.constants.nodes.empty()) {
    Program program = part.program;
    Unpacking nothing;
    std::ranges::move(compute_constants(runtime, Device::cpu(), program, constants, nothing),
                      std::back_inserter(constants));
  }
  std::map<ValueId, Tensor> by_value;
  for (Weight& constant : constants) by_value[constant.value] = std::move(constant.tensor);
  return by_value;
}

}  // namespace

ValueShapes::Kind shape_kind_for(const Part& part) {
  if (part.symbols.empty()) return ValueShapes::Kind::AsExported;
  return part.has_variants() ? ValueShapes::Kind::Bound : ValueShapes::Kind::Symbolic;
}

ShownPart::ShownPart(Runtime& runtime, Device device, const Part& part, const Bindings& symbols)
    : shapes(std::make_shared<ValueShapes>(runtime, part.symbols, shape_kind_for(part), symbols)) {
  const Program& program = part.program;
  const Graph& graph = program.graph;
  const std::map<ValueId, Tensor> constants = compute_constants_of(part, runtime);
  Catalog catalog(runtime, device);
  Presenter presenter(catalog, *part.delegate, graph, *shapes,
                      {[&](ValueId value) { return constants.contains(value); },
                       [&](ValueId value) { return constants.at(value); }});

  std::vector<bool> is_used(graph.values.size());
  const auto use = [&](ValueId value) { is_used[value] = true; };
  for (const Node& node : graph.body.nodes) {
    if (makes_tensors(graph, node)) for_each_use(node, use);
  }
  Border border;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const ValueId value = program.inputs[i].operand.value;
    if (!is_used[value] || graph.values[value].tag != OY_TAG_TENSOR) continue;
    border.inputs.push_back(presenter.tensor_for(value));
    tensor_arguments.push_back(i);
  }
  for (size_t i = 0; i < graph.body.outputs.size(); ++i) {
    use(graph.body.outputs[i].value);
    oy_tensor* output =
        border.outputs.emplace_back(presenter.tensor_for(graph.body.outputs[i].value));
    if (const std::optional<size_t> input = part.updated_inputs[i]) {
      border.updates[output] = presenter.tensor_for(program.inputs[*input].operand.value);
    }
  }

  for (size_t i = 0; i < graph.body.nodes.size(); ++i) {
    const Node& node = graph.body.nodes[i];
    if (!makes_tensors(graph, node)) continue;
    ShownCall call = presenter.show(node);
    if (!part.is_opened[i]) {
      calls_.push_back(std::move(call));
      continue;
    }
    std::set<const oy_tensor*> unused;
    for_each_result(node, [&](ValueId value) {
      if (!is_used[value]) unused.insert(presenter.tensor_for(value));
    });
    std::string why;
    if (presenter.open_up(call, unused, calls_, why)) continue;
    fail(OY_NOT_IMPLEMENTED, "at these sizes it does not take what is inside {}{}{}.",
         describe(node), why.empty() ? "" : ": ", why);
  }
  labels_ = presenter.labels();
  graph_.emplace(catalog, part.name, calls_, labels_, border);
}

void require_recorded_shapes(Runtime& runtime, Device device, const Part& part,
                             const Bindings& symbols) {
  const Graph& graph = part.program.graph;
  Catalog catalog(runtime, device);
  ValueShapes shapes(runtime, part.symbols, ValueShapes::Kind::Bound, symbols);
  Presenter presenter(catalog, *part.delegate, graph, shapes, {[](ValueId) { return false; }});
  const KeyGuard unseen(&kHost, &runtime, {.excluded = bits(kFirstLayerSlot, kMaxLayers)});
  const auto sizes_in = [](std::span<const Value> values) {
    std::vector<std::vector<int64_t>> sizes;
    for_each_tensor(values, [&](const oy_tensor* each) {
      sizes.emplace_back(each->sizes, each->sizes + each->ndim);
    });
    return sizes;
  };
  for (const Node& node : graph.body.nodes) {
    if (!makes_tensors(graph, node)) continue;
    try {
      const ShownCall call = presenter.show(node);
      if (sizes_in(catalog.try_on_meta(node, call.arguments)) == sizes_in(call.results)) continue;
    } catch (const Error& error) {
      if (error.code() == OY_CANCELLED) throw;
      if (error.code() == OY_NOT_IMPLEMENTED) continue;  // it has no shape rule to differ by
    }
    fail(OY_INVALID_ARGUMENT,
         "at these sizes, {} does not give the shape that the export recorded.", describe(node));
  }
}

}  // namespace opyard::core::graph
