#include "program/run/interpreter.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "core/call/call.hpp"
#include "core/support/abi.hpp"
#include "core/support/cancellation.hpp"
#include "program/model/example_strides.hpp"
#include "program/model/footprint.hpp"
#include "program/model/tensors.hpp"
#include "program/model/wide_ints.hpp"
#include "program/run/reload_watch.hpp"

namespace opyard::core::graph {
namespace {

// The passes rely on the recorded dtypes: see recorded_dtypes.hpp.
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

// One copy of all from the first element to the last keeps the strides, which later views need.
Tensor upload(const Step& step, const Tensor& tensor, std::span<const oy_value> arguments) {
  const std::array length = {reach_of(tensor.sizes(), tensor.strides())};
  const Tensor span = tensor.as_strided(length, {}, tensor.storage_offset());
  std::vector<oy_value> changed(arguments.begin(), arguments.end());
  changed.front() = oy_value_tensor(span.get());
  oy_value result{};
  check(call(step.op, changed.data(), changed.size(), &result, 1));
  const Tensor moved = Tensor::adopt(result.as_tensor);
  return moved.as_strided(tensor.sizes(), tensor.strides(), moved.storage_offset());
}

class Interpreter {
 public:
  Interpreter(const Plan& whole, std::vector<Value> values, const Operator& copy,
              const Hooks& hooks, Arena* arena, const PartCaller& call_part)
      : graph_(*whole.graph),
        reload_watch_(whole.reload_watch),
        values_(std::move(values)),
        copy_(copy),
        hooks_(hooks),
        arena_(arena),
        call_part_(call_part) {}

  std::vector<Value> run(const Plan& plan) {
    for (const Step& step : plan.steps) {
      if (cancellation_ != nullptr) cancellation_->check();
      if (arena_ != nullptr) arena_->enter(step.number);
      try {
        run(step);
        for (const Operand& result : step.node->results) {
          check_result_dtype(*plan.graph, step, result, values_);
        }
        for (const ValueId value : step.node->to_reorder) reorder(plan.graph->values[value], value);
      } catch (const Error& error) {
        if (step.node->kind == Node::Kind::Fused) throw;  // a node inside has given its name
        fail(error.code(), "{}\n  in {}", error.what(), describe(*step.node));
      }
      for (const ValueId value : step.dead) values_[value] = Value();
    }
    std::vector<Value> outputs;
    outputs.reserve(plan.block->outputs.size());
    for (const Operand& output : plan.block->outputs) outputs.push_back(value_of(output, values_));
    return outputs;
  }

 private:
  void run(const Step& step) {
    const Node& node = *step.node;
    if (node.kind == Node::Kind::Call) return call(step);
    if (node.kind == Node::Kind::Cond) return choose(step);
    if (node.kind == Node::Kind::Fused) return run_fused(step);
    if (node.kind == Node::Kind::Part) return run_part(node);
    numbers_.clear();
    for (const Argument& argument : node.arguments) {
      numbers_.push_back(Number::from(borrow(argument.operand)));
    }
    store(node.results[0], compute(node.operation, numbers_).boxed(), values_);
  }

  oy_value narrow(const Node& node, const Operand& operand) const {
    const auto argument = std::ranges::find(node.arguments, &operand,
                                            [](const Argument& each) { return &each.operand; });
    return wide_int_as_argument(Number::from(borrow(operand)), node, *argument, graph_.values);
  }

  // Not for a list.
  const oy_value& borrow(const Operand& operand) const {
    return (operand.kind == Operand::Kind::Computed ? values_[operand.value] : *operand.constant)
        .get();
  }

  oy_value argument_for(const Node& node, const Patch& patch) {
    const Operand& operand = *patch.operand;
    if (patch.form == Patch::Form::Ints) {
      const size_t first = ints_.size();
      for (const Operand& item : operand.items) ints_.push_back(value_as<int64_t>(borrow(item)));
      return oy_value_ints(&ints_[first], static_cast<uint32_t>(operand.items.size()));
    }
    if (operand.kind != Operand::Kind::Computed) {
      return temporaries_.emplace_back(value_of(operand, values_)).get();
    }
    oy_value value = borrow(operand);
    if (value.tag == OY_TAG_STRING)
      value = narrow(node, operand);  // only a wide int is computed so
    if (patch.form != Patch::Form::Tensor) return value;
    return temporaries_.emplace_back(boxed(wrap_number(&kHost, value_as<Scalar>(value)))).get();
  }

  void call(const Step& step) {
    arguments_.clear();
    ints_.clear();
    temporaries_.clear();
    ints_.reserve(step.int_count);
    for (const Value& constant : step.constants) arguments_.push_back(constant.get());
    for (const Patch& patch : step.patches)
      arguments_[patch.index] = argument_for(*step.node, patch);
    returned_.assign(step.result_count, {});
    if (hooks_.call && !is_hidden_) {
      hooks_.call(step, arguments_, returned_);
    } else {
      call_step(step, arguments_, returned_);
    }
    temporaries_.clear();
    for (const oy_value& result : returned_) temporaries_.push_back(Value::adopt(result));
    store_all(*step.node, temporaries_);
    temporaries_.clear();
  }

  void choose(const Step& step) {
    const oy_value& condition = borrow(step.node->arguments[0].operand);
    const bool is_tensor = condition.tag == OY_TAG_TENSOR;
    const bool has_value = !is_tensor || condition.as_tensor->device.type != OY_DEVICE_META;
    bool holds = !is_tensor && is_true(condition);
    if (is_tensor && has_value) holds = is_true(Operator(step.op).call<Scalar>(condition).get());
    if (!has_value || hooks_.runs_both_branches) {
      // Either may be taken, and export makes sure that their results are alike.
      run(step.branches[1]);
      holds = true;
    }
    std::vector<Value> outputs = run(step.branches[holds ? 0 : 1]);
    store_all(*step.node, outputs);
  }

  bool may_fuse(const Step& step) const {
    return reload_watch_ == nullptr || reload_watch_->may_fuse(*step.node);
  }

  // Nothing if the fusion's kernel declines, is gone, or is not the one that it was made for. A
  // reload may come while it runs, so that is asked again afterwards.
  std::optional<std::vector<Value>> attempt(const Step& step) {
    if (!may_fuse(step)) return std::nullopt;
    is_hidden_ = hooks_.compare != nullptr;
    std::optional<std::vector<Value>> outputs;
    try {
      outputs = run(step.branches[0]);
    } catch (const Error& error) {
      const bool is_declined = error.code() == OY_NOT_IMPLEMENTED || error.code() == OY_NOT_FOUND;
      if (!is_declined && may_fuse(step)) throw;
    }
    is_hidden_ = false;
    if (!may_fuse(step)) outputs.reset();
    return outputs;
  }

  void run_fused(const Step& step) {
    std::optional<std::vector<Value>> outputs = attempt(step);
    if (!outputs) {
      outputs = run(step.branches[1]);
    } else if (hooks_.compare) {
      hooks_.compare(*step.node, *outputs, run(step.branches[1]));
    }
    store_all(*step.node, *outputs);
  }

  void run_part(const Node& node) {
    arguments_.clear();
    for (const Argument& argument : node.arguments) arguments_.push_back(borrow(argument.operand));
    std::vector<Value> results = call_part_(node, arguments_);
    store_all(node, results);
  }

  void reorder(const ValueInfo& info, ValueId value) {
    const Tensor tensor = Tensor::share(values_[value].get().as_tensor);
    if (!info.example || info.example->sizes.size() != tensor.sizes().size()) return;
    values_[value] = boxed(laid_out_like(*info.example, tensor, copy_));
  }

  void store_all(const Node& node, std::span<Value> results) {
    for (size_t i = 0; i < std::min(results.size(), node.results.size()); ++i) {
      if (results[i].get().tag != OY_TAG_UNSET)
        store(node.results[i], std::move(results[i]), values_);
    }
  }

  const Graph& graph_;
  const ReloadWatch* const reload_watch_;
  std::vector<Value> values_;
  const Operator copy_;
  const Hooks& hooks_;
  Arena* const arena_;
  const PartCaller& call_part_;
  Cancellation* const cancellation_ = Cancellation::current();
  bool is_hidden_ = false;  // from hooks_.call
  // For the call at hand.
  std::vector<oy_value> arguments_;
  std::vector<Number> numbers_;
  std::vector<int64_t> ints_;
  std::vector<Value> temporaries_;
  std::vector<oy_value> returned_;
};

}  // namespace

void call_step(const Step& step, std::span<const oy_value> arguments, std::span<oy_value> results) {
  if (step.out_call != nullptr && step.out_call->run(arguments, results)) return;
  if (step.node->uploads && arguments[0].as_tensor->layout == nullptr &&
      arguments[0].as_tensor->numel > 0) {
    results[0] =
        oy_value_tensor(upload(step, Tensor::share(arguments[0].as_tensor), arguments).release());
    return;
  }
  check(call(step.op, arguments.data(), arguments.size(), results.data(), results.size()));
}

std::vector<Value> interpret(const Plan& plan, std::vector<Value> values, const Operator& copy,
                             const Hooks& hooks, Arena* arena, const PartCaller& call_part) {
  return Interpreter(plan, std::move(values), copy, hooks, arena, call_part).run(plan);
}

}  // namespace opyard::core::graph
