#include "program/model/recorded_dtypes.hpp"

#include <fmt/core.h>

#include "program/model/tensors.hpp"

namespace opyard::core::graph {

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
  values.push_back(
      {.name = name, .dtype = dtype, .example = std::move(dense), .formulas = given.formulas});
  nodes.push_back(
      {.name = name,
       .op = "aten::_to_copy",
       .arguments = {{"self", operand}, {"dtype", Operand::of(oy_value_dtype(to_c(dtype)))}},
       .results = {result}});
  operand = result;
}

}  // namespace opyard::core::graph
