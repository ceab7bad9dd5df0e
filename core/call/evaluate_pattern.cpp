// A pattern as a composite kernel.
#include "core/call/evaluate_pattern.hpp"

#include <algorithm>

#include "core/call/call.hpp"
#include "core/call/frame.hpp"
#include "core/registry/not_found.hpp"
#include "core/registry/pattern_rules.hpp"
#include "core/registry/runtime.hpp"
#include "core/registry/type_check.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

using graph::Node;

void run_call(const Node& node, const OperatorEntry& op, std::vector<Value>& values) {
  // The call that this runs in keeps the table alive.
  const Table* table = Runtime::from(op.runtime).table_of(op);
  if (table == nullptr) refuse_undefined(op);
  std::vector<Value> owned;
  std::vector<oy_value> arguments;
  std::vector<const char*> keywords;
  for (const auto& [keyword, operand] : node.arguments) {
    Value value = graph::value_of(operand, values);
    if (const Parameter* parameter = parameter_for(node, owned.size(), table->definition->schema)) {
      Value converted = convert_literal(value.get(), parameter->type);
      if (converted.get().tag != OY_TAG_UNSET) value = std::move(converted);
    }
    arguments.push_back(value.get());
    keywords.push_back(keyword.empty() ? nullptr : keyword.c_str());
    owned.push_back(std::move(value));
  }
  std::vector<oy_value> returned(node.results.size());
  check(call_named(&op, arguments.data(), keywords.data(), arguments.size(), returned.data(),
                   returned.size()));
  owned.resize(returned.size());
  std::ranges::transform(returned, owned.begin(), Value::adopt);
  for (size_t i = 0; i < owned.size(); ++i) {
    graph::store(node.results[i], std::move(owned[i]), values);
  }
}

}  // namespace

oy_error* evaluate_fragment(const oy_call* call, const oy_value* arguments, oy_value* results) {
  return guarded([&] {
    const Fragment& fragment = *static_cast<const Fragment*>(call->state);
    const std::vector<Parameter>& declared = Frame::from(call).table.definition->schema.arguments;
    std::vector<Value> values(fragment.graph.values.size());
    for (const graph::ValueId value : fragment.parameters) {
      const auto argument =
          std::ranges::find(declared, fragment.graph.values[value].name, &Parameter::name);
      values[value] = Value::copy_of(arguments[argument - declared.begin()]);
    }
    const graph::Block& body = fragment.graph.body;
    for (size_t i = 0; i < body.nodes.size(); ++i) {
      run_call(body.nodes[i], *fragment.operators[i], values);
    }
    for (size_t i = 0; i < body.outputs.size(); ++i) {
      results[i] = values[body.outputs[i].value].release();
    }
  });
}

}  // namespace opyard::core
