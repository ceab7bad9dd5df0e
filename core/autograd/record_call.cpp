// Runs a call below the Autograd key, and records the node that leads to its operator's backward.
#include "core/autograd/record_call.hpp"

#include <algorithm>
#include <optional>

#include "core/autograd/formula_node.hpp"
#include "core/autograd/recording.hpp"
#include "core/autograd/sealed_kernel.hpp"
#include "core/call/call.hpp"
#include "core/call/frame.hpp"
#include "core/registry/look_up.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

// What the kernel and the save_for_backward compute is no part of the graph.
class BelowAutograd {
 public:
  explicit BelowAutograd(Runtime& runtime)
      : excluded_(runtime.this_thread().keys.excluded), before_(excluded_ & bit(kAutogradSlot)) {
    excluded_ |= bit(kAutogradSlot);
  }
  BelowAutograd(const BelowAutograd&) = delete;
  BelowAutograd& operator=(const BelowAutograd&) = delete;
  ~BelowAutograd() { excluded_ = (excluded_ & ~bit(kAutogradSlot)) | before_; }

 private:
  oy_key_set& excluded_;
  oy_key_set before_;
};

std::span<const oy_value> values_in(const oy_value& value) {
  if (value.tag == OY_TAG_LIST) return items_of(value);
  return {&value, value.tag == OY_TAG_TENSOR ? size_t{1} : 0};
}

Place place_of(const oy_value& value, const Type& type, size_t first) {
  if (!holds_tensors(type)) return {};
  const Place::Kind kind = value.tag == OY_TAG_TENSOR ? Place::Kind::Tensor
                           : value.tag == OY_TAG_LIST ? Place::Kind::List
                                                      : Place::Kind::None;
  return {kind, static_cast<uint32_t>(first), static_cast<uint32_t>(values_in(value).size())};
}

void link_arguments(FormulaNode& node, const Schema& schema, const oy_value* arguments) {
  node.arguments.reserve(schema.arguments.size());
  for (size_t i = 0; i < schema.arguments.size(); ++i) {
    node.arguments.push_back(place_of(arguments[i], schema.arguments[i].type, node.edges.size()));
    if (node.arguments.back().count == 0) continue;
    for (const oy_value& item : values_in(arguments[i])) {
      node.edges.push_back(item.tag == OY_TAG_TENSOR ? history_of(item.as_tensor) : Edge());
    }
  }
}

// A save_for_backward runs after the write, and could not tell that it has changed an input.
void require_distinct_writes(const Table& table, const oy_value* arguments) {
  const std::vector<Parameter>& parameters = table.definition->schema.arguments;
  for (size_t written = 0; written < parameters.size(); ++written) {
    if (!parameters[written].is_written()) continue;
    for_each_tensor(arguments[written], [&](const oy_tensor* target) {
      for (size_t other = 0; other < parameters.size(); ++other) {
        for_each_tensor(arguments[other], [&](const oy_tensor* tensor) {
          if (tensor != target || other == written) return;
          refuse_write(
              table, arguments, parameters[written],
              fmt::format("is also argument \"{}\".\n  Pass a clone", parameters[other].name));
        });
      }
    });
  }
}

// Runs the kernel, and throws if it does what a backward of that origin could not know of.
oy_error* run_below(const oy_call* call, const oy_value* arguments, oy_value* results,
                    const Origin& backward) {
  const Table& table = Frame::from(call).table;
  const std::span all(arguments, table.argument_count);
  const auto unwritten = all.first(table.definition->writes_arguments ? 0 : all.size());
  const uint64_t before = state_of(unwritten, backward);
  std::optional<SealedKernel> sealed;
  if (!is_trusted(backward)) sealed.emplace(*table.op, all);
  if (oy_error* outcome = redispatch(call, arguments, results)) return outcome;
  if (state_of(unwritten, backward) == before) return nullptr;
  fail(OY_GRADIENT_FAILED,
       "an argument was written to during the call, although the schema marks none with `!`. "
       "Mind that aten::contiguous, reshape and to may return their input.");
}

void note_results(FormulaNode& node, const Schema& schema, const oy_value* arguments,
                  const oy_value* results) {
  node.results.reserve(schema.results.size());
  for (size_t i = 0; i < schema.results.size(); ++i) {
    node.results.push_back(place_of(results[i], schema.results[i].type, node.outputs.size()));
    for (const oy_value& item : values_in(results[i])) node.outputs.emplace_back(item.as_tensor);
    const std::optional<size_t> written = written_argument(schema, schema.results[i]);
    if (written && !std::ranges::equal(values_in(arguments[*written]), values_in(results[i]), {},
                                       &oy_value::as_tensor, &oy_value::as_tensor)) {
      fail(OY_PLUGIN_FAILED, "result {} of the kernel is not the argument that it wrote to.", i);
    }
  }
}

void attach_results(FormulaNode& node, const Schema& schema, oy_value* results) {
  const auto& differentiable = node.backward->differentiable;
  for (size_t i = 0; i < schema.results.size(); ++i) {
    uint32_t output = node.results[i].first;
    for_each_owned_tensor(results[i], [&](oy_value& result) {
      Edge history(&node, output++);
      const bool is_wanted = !differentiable || (*differentiable)[i] != 0;
      if (is_wanted && result.as_tensor->dtype.code == OY_DTYPE_COMPLEX) {
        fail(OY_NOT_IMPLEMENTED, "result {} is complex, and complex gradients are not supported.",
             i);
      }
      if (!is_floating(shape_at(history).dtype)) return;
      if (schema.results[i].is_written()) {
        set_history(result.as_tensor, is_wanted ? std::move(history) : Edge(), is_wanted);
      } else if (is_wanted) {
        set_result_history(result, std::move(history));
      } else if (requires_grad(result.as_tensor)) {
        release_tensor(std::exchange(result.as_tensor, detach(result.as_tensor).release()));
      }
    });
  }
}

void save(FormulaNode& node, const Table& table, const oy_value* arguments,
          const oy_value* results) {
  std::vector<uint8_t> linked;
  linked.reserve(node.edges.size());
  for (const Edge& edge : node.edges) linked.push_back(edge.node() != nullptr ? 1 : 0);
  const std::vector<uint8_t> needs = node.by_argument(linked);
  const auto saved = std::make_shared<Saved>(Formula::in(table.save->state));
  saved->fill(
      {{sizeof(oy_autograd_call), &kHost, table.op, node.schema, nullptr, needs.data()}, false},
      arguments, results);
  node.saved = saved;
  node.has_saved = true;
}

}  // namespace

oy_error* record_call(const oy_call* call, const oy_value* arguments, oy_value* results) {
  const Table& table = Frame::from(call).table;
  const Schema& schema = table.definition->schema;
  oy_error* outcome = nullptr;
  oy_error* own_error = guarded([&] {
    require_whole_formula(table);
    if (first_requiring_grad(table, arguments) == nullptr) {
      outcome = redispatch(call, arguments, results);
      return;
    }
    require_recordable_writes(table, arguments);
    if (table.definition->writes_arguments) require_distinct_writes(table, arguments);
    Runtime& runtime = Runtime::from(table.op->runtime);
    auto* node = new FormulaNode;
    const Edge holder(node, 0);
    node->runtime = runtime.shared_from_this();
    node->op = table.op;
    node->schema = &schema_of(*table.op, table.definition);
    node->backward = Formula::in(call->state);
    link_arguments(*node, schema, arguments);

    const BelowAutograd below(runtime);
    outcome = run_below(call, arguments, results, node->backward->origin);
    if (outcome != nullptr) return;
    note_results(*node, schema, arguments, results);
    // In this order, a written tensor does not keep its old history if saving fails.
    attach_results(*node, schema, results);
    save(*node, table, arguments, results);
  });
  return own_error != nullptr ? own_error : outcome;
}

}  // namespace opyard::core
