#include "program/passes/delegation/shown_graph.hpp"

#include <algorithm>

#include "core/support/abi.hpp"

namespace opyard::core::graph {

ShownCall ShownCall::copy() const {
  ShownCall other{name, op};
  for (const Value& each : arguments) other.arguments.push_back(Value::copy_of(each.get()));
  for (const Value& each : results) other.results.push_back(Value::copy_of(each.get()));
  return other;
}

ShownGraph::ShownGraph(const Catalog& catalog, std::string name, std::span<const ShownCall> calls,
                       const Labels& labels, const Border& border)
    : oy_graph{}, labels_(labels), name_(std::move(name)) {
  const auto borrow = [&](const std::vector<Value>& values) {
    std::vector<oy_value>& list = lists_.emplace_back(values.size());
    std::ranges::transform(values, list.begin(), &Value::get);
    return list.data();
  };
  for (oy_tensor* input : border.inputs) variable_for(oy_value_tensor(input));
  for (const ShownCall& call : calls) {
    const oy_node& node =
        nodes_.emplace_back(oy_node{call.name.c_str(), call.op->entry, call.op->view,
                                    borrow(call.arguments), borrow(call.results)});
    node_list_.push_back(&node);
    for (const Value& argument : call.arguments) note_use(argument.get());
    for_each_tensor(call.results,
                    [&](oy_tensor* result) { variable_for(oy_value_tensor(result), &node); });
  }
  for (oy_tensor* output : border.outputs) {
    oy_variable& variable = variable_for(oy_value_tensor(output));
    ++variable.use_count;
    outputs_.push_back(&variable);
  }
  for (const auto& [output, input] : border.updates) {
    variable_for(oy_value_tensor(const_cast<oy_tensor*>(output))).updates =
        &variable_for(oy_value_tensor(const_cast<oy_tensor*>(input)));
  }
  std::ranges::stable_partition(
      inputs_, [](const oy_variable* each) { return each->value.tag == OY_TAG_TENSOR; });

  const auto count = [](const auto& list) { return static_cast<uint32_t>(list.size()); };
  static_cast<oy_graph&>(*this) = {.host = &kHost,
                                   .runtime = &catalog.runtime,
                                   .name = name_.c_str(),
                                   .device = to_c(catalog.device),
                                   .nodes = node_list_.data(),
                                   .variables = variable_list_.data(),
                                   .inputs = inputs_.data(),
                                   .outputs = outputs_.data(),
                                   .node_count = count(node_list_),
                                   .variable_count = count(variable_list_),
                                   .input_count = count(inputs_),
                                   .output_count = count(outputs_),
                                   .variable_of = find};
}

const oy_variable* ShownGraph::find(const oy_graph* graph, oy_value value) {
  if (value.tag != OY_TAG_TENSOR && value.tag != OY_TAG_SYM_INT) return nullptr;
  const auto& all = static_cast<const ShownGraph*>(graph)->by_bits_;
  const auto found = all.find(value.as_int);
  return found != all.end() ? found->second : nullptr;
}

oy_variable& ShownGraph::variable_for(const oy_value& value, const oy_node* producer) {
  oy_variable*& variable = by_bits_[value.as_int];
  if (variable != nullptr) return *variable;
  const Label* label = value.tag == OY_TAG_TENSOR ? &labels_.at(value.as_tensor) : nullptr;
  const bool is_constant = label != nullptr && label->is_constant;
  variable = &variables_.emplace_back(
      oy_variable{.name = label != nullptr ? label->name.c_str() : oy_symbol_of(value.as_int)->text,
                  .value = value,
                  .index = static_cast<uint32_t>(variable_list_.size()),
                  .flags = is_constant ? uint32_t{OY_VARIABLE_CONSTANT} : 0,
                  .producer = producer});
  variable_list_.push_back(variable);
  if (producer == nullptr && !is_constant) inputs_.push_back(variable);
  return *variable;
}

void ShownGraph::note_use(const oy_value& argument) {
  if (argument.tag == OY_TAG_TENSOR || argument.tag == OY_TAG_SYM_INT) {
    ++variable_for(argument).use_count;
  } else if (argument.tag == OY_TAG_LIST) {
    for (const oy_value& item : items_of(argument)) note_use(item);
  } else if (argument.tag == OY_TAG_SYM_INT_LIST) {
    for (const oy_sym_int size : std::span(argument.as_ints, argument.count)) {
      note_use(oy_value_sym_int(size));
    }
  }
}

}  // namespace opyard::core::graph
