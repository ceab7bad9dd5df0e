#include "program/passes/meta_call.hpp"

#include <algorithm>

#include "core/call/call.hpp"
#include "program/model/tensors.hpp"

namespace opyard::core::graph {

std::vector<Value> call_on_meta(const OperatorEntry& op, std::span<const oy_value> arguments,
                                size_t result_count) {
  const auto twin_of = [](oy_tensor* handle) {
    Tensor tensor = Tensor::share(handle);
    if ((handle->flags & OY_TENSOR_WRAPPED_NUMBER) != 0) return tensor.release();
    return meta_tensor(tensor.sizes(), tensor.dtype(), tensor.strides()).release();
  };
  std::vector<Value> twins;
  std::vector<oy_value> lent;
  for (const oy_value& argument : arguments) {
    const bool is_device = argument.tag == OY_TAG_DEVICE;
    twins.push_back(
        map_tensors(is_device ? oy_value_device(to_c(Device::meta())) : argument, twin_of));
    lent.push_back(twins.back().get());
  }
  std::vector<oy_value> returned(result_count);
  check(call(&op, lent.data(), lent.size(), returned.data(), returned.size()));
  std::vector<Value> results(result_count);
  std::ranges::transform(returned, results.begin(), Value::adopt);
  return results;
}

Value example_of(const Graph& graph, const Operand& operand) {
  if (operand.kind == Operand::Kind::Constant) return Value::copy_of(operand.constant->get());
  if (operand.kind == Operand::Kind::List) {
    std::vector<Value> items;
    items.reserve(operand.items.size());
    for (const Operand& item : operand.items) items.push_back(example_of(graph, item));
    return Value::list_of(std::move(items));
  }
  const ValueInfo& info = graph.values[operand.value];
  if (info.example)
    return boxed(meta_tensor(info.example->sizes, info.dtype, info.example->strides));
  if (info.tag == OY_TAG_TENSOR) fail(OY_DATA_DEPENDENT, "{} has no known shape.", info.name);
  return Value::adopt(info.tag == OY_TAG_FLOAT ? oy_value_float(1)
                                               : oy_value_tagged(info.tag, info.example_number));
}

}  // namespace opyard::core::graph
