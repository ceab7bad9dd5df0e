#include "program/passes/delegation/presenter.hpp"

#include <algorithm>
#include <opyard/cxx/operator.hpp>

#include "core/call/call.hpp"
#include "core/registry/type_check.hpp"
#include "core/support/abi.hpp"
#include "core/support/cancellation.hpp"
#include "core/tensor/symbolic_values.hpp"
#include "program/model/tensors.hpp"
#include "program/passes/delegation/insides.hpp"

namespace opyard::core::graph {
namespace {

constexpr size_t kMostNesting = 8;
constexpr int64_t kMostGainedElements = 1024;

Tensor made_contiguous(const Runtime& runtime, const Tensor& tensor) {
  if (tensor.is_contiguous()) return tensor;
  return RuntimeRef(&kHost, const_cast<Runtime*>(&runtime)).op("aten::contiguous")(tensor);
}

// Drops the calls that none of the outputs depends on.
void drop_dead_calls(std::vector<ShownCall>& calls, std::span<oy_tensor* const> outputs) {
  std::set<const oy_tensor*> needed(outputs.begin(), outputs.end());
  for (size_t i = calls.size(); i-- > 0;) {
    bool is_needed = false;
    for_each_tensor(calls[i].results, [&](oy_tensor* each) { is_needed |= needed.contains(each); });
    if (is_needed) {
      for_each_tensor(calls[i].arguments, [&](oy_tensor* each) { needed.insert(each); });
    } else {
      calls[i].op = nullptr;
    }
  }
  std::erase_if(calls, [](const ShownCall& call) { return call.op == nullptr; });
}

}  // namespace

std::set<const oy_tensor*> unused_results(const ShownGraph& graph, const ShownCall& call) {
  std::set<const oy_tensor*> unused;
  for_each_tensor(call.results, [&](oy_tensor* result) {
    if (graph.variable_of(&graph, oy_value_tensor(result))->use_count == 0) unused.insert(result);
  });
  return unused;
}

oy_tensor* Presenter::label(Tensor tensor, std::string name, bool is_constant) {
  oy_tensor* handle = tensor.get();
  labels_.try_emplace(handle, Label{std::move(tensor), std::move(name), is_constant});
  return handle;
}

// It gets a handle of its own, since two constants may be one tensor.
Tensor Presenter::as_constant(Tensor data) const {
  if (!delegate_.has(OY_DELEGATE_STRIDED_CONSTANTS)) data = made_contiguous(catalog_.runtime, data);
  return data.as_strided(data.sizes(), data.strides(), data.storage_offset());
}

oy_tensor* Presenter::tensor_for(ValueId value) {
  oy_tensor*& handle = tensors_[value];
  if (handle != nullptr) return handle;
  const ValueInfo& info = graph_.values[value];
  const bool is_constant = constants_.contain(value);
  Tensor tensor = is_constant && constants_.data_of
                      ? as_constant(constants_.data_of(value))
                      : shapes_.mode().empty(shapes_.sizes_of(info), info.dtype,
                                             is_constant ? Device::cpu() : catalog_.device);
  return handle = label(std::move(tensor), info.name, is_constant);
}

Value Presenter::show(const Operand& operand, const Type& type, const std::string& name) {
  Value shown;
  if (operand.kind == Operand::Kind::Constant) {
    shown = Value::copy_of(operand.constant->get());
  } else if (operand.kind == Operand::Kind::List) {
    const Type& item_type = without_optional(type).elements.at(0);
    std::vector<Value> items;
    std::vector<oy_sym_int> sizes;
    for (const Operand& item : operand.items) {
      items.push_back(show(item, item_type, fmt::format("{}[{}]", name, items.size())));
      sizes.push_back(items.back().get().as_int);
    }
    if (!has_tag(plain_tags_of(type), OY_TAG_INT_LIST)) return Value::list_of(std::move(items));
    return Value::copy_of(oy_value_sym_ints(sizes.data(), static_cast<uint32_t>(sizes.size())));
  } else if (graph_.values[operand.value].tag == OY_TAG_TENSOR) {
    return boxed(Tensor::share(tensor_for(operand.value)));
  } else {
    const oy_value number = oy_value_sym_int(shapes_.number_of(graph_.values[operand.value]).get());
    shown = number.tag == OY_TAG_INT ? convert_literal(number, type) : Value::copy_of(number);
  }
  for_each_tensor(shown.get(),
                  [&](oy_tensor* number) { label(Tensor::share(number), name, true); });
  return shown;
}

ShownCall Presenter::show(const Node& call) {
  ShownCall shown{call.name, &catalog_.facts(call.op)};
  const Schema& schema = shown.op->schema;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    shown.arguments.push_back(show(call.arguments[i].operand, schema.arguments[i].type,
                                   call.name + '.' + schema.arguments[i].name));
  }
  for (size_t i = 0; i < call.results.size(); ++i) {
    shown.results.push_back(show(call.results[i], schema.results[i].type, call.name));
  }
  return shown;
}

Presenter::Answer Presenter::ask(const ShownGraph& graph, size_t node) const {
  stop_if_cancelled();
  const oy_delegate& table = delegate_.table;
  const std::unique_ptr<oy_error, void (*)(oy_error*)> refusal(
      table.select(table.self, &graph, graph.nodes[node]), free_error);
  if (refusal == nullptr) return {};
  if (refusal->code == OY_CANCELLED) throw Error(refusal->code, refusal->message);
  std::string why = refusal.get() != &declined ? refusal->message : "";
  why.erase(why.find_last_not_of(". \n") + 1);
  return {why.empty() ? "the delegate declines it" : why, refusal->code == OY_INVALID_ARGUMENT};
}

bool Presenter::is_foldable(const ShownCall& call) const {
  bool is_constant = std::ranges::none_of(call.arguments, has_symbols, &Value::get);
  int64_t gain = 0;
  for_each_tensor(call.arguments, [&](const oy_tensor* each) {
    is_constant &= labels_.at(each).is_constant;
    gain -= each->numel;
  });
  for_each_tensor(call.results, [&](const oy_tensor* each) { gain += each->numel; });
  return is_constant && gain <= kMostGainedElements && call.op->schema.name.ns == "aten";
}

// So a delegate that has no transposition can take the product inside a linear layer.
void Presenter::fold_constants(const ShownCall& outer, std::vector<ShownCall>& calls) {
  std::set<const oy_tensor*> outer_results;
  for_each_tensor(outer.results, [&](const oy_tensor* each) { outer_results.insert(each); });
  std::map<const oy_tensor*, oy_tensor*> folded;
  const auto rename = [&](oy_tensor* handle) {
    return Tensor::share(folded.contains(handle) ? folded.at(handle) : handle).release();
  };
  const auto compute = [&](const ShownCall& call) {
    std::vector<Value> held;
    std::vector<oy_value> lent;
    for (const Value& argument : call.arguments) {
      const bool is_device = argument.get().tag == OY_TAG_DEVICE;
      held.push_back(map_tensors(
          is_device ? oy_value_device(to_c(Device::cpu())) : argument.get(), [&](oy_tensor* each) {
            return made_contiguous(catalog_.runtime, Tensor::share(each)).release();
          }));
      lent.push_back(held.back().get());
    }
    oy_value result{};
    check(core::call(call.op->entry, lent.data(), lent.size(), &result, 1));
    return as_constant(Tensor::adopt(result.as_tensor));
  };
  for (ShownCall& call : calls) {
    for (Value& argument : call.arguments) argument = map_tensors(argument.get(), rename);
    const oy_value& result = call.results[0].get();
    if (call.results.size() != 1 || result.tag != OY_TAG_TENSOR ||
        outer_results.contains(result.as_tensor) || !is_foldable(call)) {
      continue;
    }
    const Tensor like = Tensor::share(result.as_tensor);
    Tensor constant =
        constants_.data_of ? compute(call) : shapes_.mode().empty(like.sizes(), like.dtype());
    folded[like.get()] = label(std::move(constant), call.name, true);
  }
}

bool Presenter::take_all(const ShownCall& outer, const std::set<const oy_tensor*>& unused,
                         std::vector<ShownCall> calls, std::vector<ShownCall>& taken,
                         std::string& why) {
  Border border;
  for_each_tensor(outer.results, [&](oy_tensor* result) {
    if (!unused.contains(result)) border.outputs.push_back(result);
  });
  fold_constants(outer, calls);
  drop_dead_calls(calls, border.outputs);
  const ShownGraph graph(catalog_, outer.name, calls, labels_, border);
  std::vector<ShownCall> own;
  for (size_t i = 0; i < calls.size(); ++i) {
    const std::string& op = calls[i].op->name();
    const bool is_excluded = catalog_.is_excluded(delegate_.owner(), op);
    const auto [refusal, is_final] =
        is_excluded ? Answer{"the manifest excludes it", true} : ask(graph, i);
    std::string deeper;
    if (refusal.empty()) {
      own.push_back(calls[i].copy());
    } else if (is_final || !open_up(calls[i], unused_results(graph, calls[i]), own, deeper)) {
      if (!why.empty()) return false;
      why = deeper.ends_with(refusal) ? deeper : fmt::format("{}: {}", op, refusal);
      return false;
    }
  }
  std::ranges::move(own, std::back_inserter(taken));
  return true;
}

bool Presenter::open_up(const ShownCall& call, const std::set<const oy_tensor*>& unused,
                        std::vector<ShownCall>& taken, std::string& why) {
  if (opening_.size() == kMostNesting || std::ranges::count(opening_, call.op) > 0) return false;
  opening_.push_back(call.op);
  bool is_taken = false;
  for (std::vector<ShownCall>& calls : find_insides(catalog_, shapes_.mode(), call, labels_)) {
    is_taken = is_taken || take_all(call, unused, std::move(calls), taken, why);
  }
  opening_.pop_back();
  return is_taken;
}

}  // namespace opyard::core::graph
