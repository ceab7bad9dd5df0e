#include "program/model/recorded_dtypes.hpp"

#include <algorithm>

#include "core/support/fail.hpp"
#include "program/model/tensors.hpp"
#include "program/passes/plan.hpp"

namespace opyard::core::graph {
namespace {

void check_result_dtype(const Graph& graph, const Step& step, const Operand& result,
                        const std::vector<Value>& values) {
  for (const Operand& item : result.items) check_result_dtype(graph, step, item, values);
  if (result.kind != Operand::Kind::Computed) return;
  const oy_value& made = values[result.value].get();
  const ValueInfo& recorded = graph.values[result.value];
  if (made.tag != OY_TAG_TENSOR || !recorded.example) return;
  const DType dtype = from_c(made.as_tensor->dtype);
  if (dtype == recorded.dtype) return;
  // What comes beside a result, such as a norm's statistics, differs from device to device.
  const bool is_aside = &result != step.node->results.data();
  if (is_aside && std::ranges::count(step.dead, result.value) > 0) return;
  fail(OY_TYPE_MISMATCH,
       "\"{}\" is {}, but the export recorded {}, and what follows counts on that. Make the kernel "
       "agree with the operator's fake implementation in PyTorch, or write the cast in the model.",
       recorded.name, to_string(dtype), to_string(recorded.dtype));
}

}  // namespace

DTypeSignature signature_of(const Graph& graph, const Node& call) {
  std::vector<DType> dtypes;
  for (const auto& [name, operand] : call.arguments) {
    for_each_value(operand, [&](ValueId value) { dtypes.push_back(graph.values[value].dtype); });
    if (operand.kind != Operand::Kind::Constant) continue;
    const oy_value& constant = operand.constant->get();
    if (constant.tag == OY_TAG_DTYPE) dtypes.push_back(from_c(constant.as_dtype));
    for_each_tensor(constant,
                    [&](const oy_tensor* each) { dtypes.push_back(from_c(each->dtype)); });
  }
  return {call.op, std::move(dtypes)};
}

void cast_tensors(Operand& operand, bool (*chosen)(DType), DType dtype,
                  std::vector<ValueInfo>& values, std::vector<Node>& nodes) {
  for (Operand& item : operand.items) cast_tensors(item, chosen, dtype, values, nodes);
  if (operand.kind != Operand::Kind::Computed) return;
  const ValueInfo& given = values[operand.value];
  if (!given.example || given.dtype == dtype || !chosen(given.dtype)) return;
  Example dense{.sizes = given.example->sizes, .is_static = given.example->is_static};
  if (!given.example->strides.empty()) {
    dense.strides = strides_in_order(given.example->dim_order(), dense.sizes);
  }
  const std::string name = fmt::format("{}_{}_{}", given.name, to_string(dtype), values.size());
  const Operand result = Operand::of(static_cast<ValueId>(values.size()));
  values.push_back({.name = name, .dtype = dtype, .example = std::move(dense)});
  nodes.push_back(
      {.name = name,
       .op = "aten::_to_copy",
       .arguments = {{"self", operand}, {"dtype", Operand::of(oy_value_dtype(to_c(dtype)))}},
       .results = {result}});
  operand = result;
}

void check_result_dtypes(const Graph& graph, const Step& step, const std::vector<Value>& values) {
  for (const Operand& result : step.node->results) check_result_dtype(graph, step, result, values);
}

}  // namespace opyard::core::graph
