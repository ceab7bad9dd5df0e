#include "program/passes/out_call.hpp"

#include <algorithm>

#include "core/call/call.hpp"
#include "core/registry/not_found.hpp"
#include "program/model/example_strides.hpp"
#include "program/model/tensors.hpp"
#include "program/passes/meta_call.hpp"

namespace opyard::core::graph {

OutCall::OutCall(const Registry& registry, const Graph& graph, const Node& node, Device device)
    : functional_(registry.find(node.op)), out_(registry.find(node.out_variant)), device_(device) {
  if (out_ == nullptr || out_->definition == nullptr) refuse_undefined(registry, node.out_variant);
  const Schema& schema = out_->definition->schema;
  const std::vector<Parameter>& given = functional_->definition->schema.arguments;
  for (size_t i = 0; i < given.size(); ++i) {
    if (std::ranges::count(schema.arguments, given[i].name, &Parameter::name) > 0) {
      passed_on_.push_back(i);
    }
  }
  returned_ = schema.results.size();
  for_each_result(node, [&](ValueId value) { results_.push_back(&graph.values[value]); });
}

// From the export if they are fixed, else from the operator's shape rule. Failing both they are
// empty, and the kernel resizes them.
std::vector<Tensor> OutCall::shapes_for(std::span<const oy_value> arguments) const {
  const auto is_static = [](const ValueInfo* info) {
    return info->example && info->example->is_static;
  };
  std::vector<Tensor> shapes;
  if (!std::ranges::all_of(results_, is_static)) {
    try {
      for (const Value& made : call_on_meta(*functional_, arguments, results_.size())) {
        shapes.push_back(Tensor::share(made.get().as_tensor));
      }
      return shapes;
    } catch (const Error& error) {
      if (error.code() != OY_NOT_IMPLEMENTED && error.code() != OY_DATA_DEPENDENT) throw;
    }
  }
  for (const ValueInfo* info : results_) {
    Example example = info->example.value_or(Example{});
    if (!example.is_static) std::ranges::fill(example.sizes, 0);
    shapes.push_back(
        meta_tensor(example.sizes, info->dtype, dense_strides_like(example, example.sizes)));
  }
  return shapes;
}

bool OutCall::run(std::span<const oy_value> arguments, std::span<oy_value> results) const {
  std::vector<oy_value> lent;
  lent.reserve(passed_on_.size() + results_.size());
  for (const size_t index : passed_on_) lent.push_back(arguments[index]);
  std::vector<Tensor> outs = shapes_for(arguments);
  for (Tensor& out : outs) {
    oy_tensor_spec spec = Tensor::describe(out.sizes(), out.dtype(), out.strides());
    spec.device = to_c(device_);
    spec.runtime = out_->runtime;
    out = Tensor::create(&kHost, spec);
    lent.push_back(oy_value_tensor(out.get()));
  }
  std::vector<oy_value> returned(returned_);
  oy_error* error = call(out_, lent.data(), lent.size(), returned.data(), returned.size());
  if (error != nullptr && (error->code == OY_NOT_IMPLEMENTED || error->code == OY_NOT_FOUND)) {
    free_error(error);
    return false;
  }
  check(error);
  for (oy_value& same_again : returned) release_value(&same_again);
  for (size_t i = 0; i < outs.size(); ++i) results[i] = oy_value_tensor(outs[i].release());
  return true;
}

}  // namespace opyard::core::graph
