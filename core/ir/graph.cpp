#include "core/ir/graph.hpp"

#include <algorithm>
#include <numeric>

#include "core/schema/schema.hpp"
#include "core/support/fail.hpp"

namespace opyard::core::graph {

std::vector<size_t> Example::dim_order() const {
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  if (!strides.empty() && std::ranges::count(strides, 0) == 0) {
    std::ranges::stable_sort(order, std::greater(), [&](size_t dim) { return strides[dim]; });
  }
  return order;
}

Operand Operand::of(const oy_value& borrowed) {
  return {.constant = std::make_shared<const Value>(Value::copy_of(borrowed))};
}

Operand Operand::list_of(std::vector<Operand> items) {
  std::vector<oy_value> constants;
  for (const Operand& item : items) {
    if (item.kind != Kind::Constant) return {.kind = Kind::List, .items = std::move(items)};
    constants.push_back(item.constant->get());
  }
  return of(oy_value_list(constants.data(), static_cast<uint32_t>(constants.size())));
}

oy_tag tag_of(const std::vector<ValueInfo>& values, const Operand& operand) {
  if (operand.kind == Operand::Kind::List) return OY_TAG_LIST;
  return operand.kind == Operand::Kind::Computed ? values[operand.value].tag
                                                 : operand.constant->get().tag;
}

void for_each_value(const Operand& operand, const std::function<void(ValueId)>& visit) {
  if (operand.kind == Operand::Kind::Computed) visit(operand.value);
  for (const Operand& item : operand.items) for_each_value(item, visit);
}

void for_each_result(const Node& node, const std::function<void(ValueId)>& visit) {
  for (const Operand& result : node.results) for_each_value(result, visit);
}

void for_each_node(const Block& block, const std::function<void(const Node&)>& visit) {
  for (const Node& node : block.nodes) {
    for (const Block& branch : node.branches) for_each_node(branch, visit);
    visit(node);
  }
}

void for_each_use(const Node& node, const std::function<void(ValueId)>& visit) {
  for (const Argument& argument : node.arguments) for_each_value(argument.operand, visit);
  for (const Block& branch : node.branches) {
    for (const Node& inner : branch.nodes) for_each_use(inner, visit);
    for (const Operand& output : branch.outputs) for_each_value(output, visit);
  }
}

std::vector<bool> find_used(const Graph& graph) {
  std::vector<bool> used(graph.values.size());
  const auto note = [&](ValueId value) { used[value] = true; };
  for (const Node& node : graph.body.nodes) for_each_use(node, note);
  for (const Operand& output : graph.body.outputs) for_each_value(output, note);
  return used;
}

void substitute(Operand& operand, const Substitution& replace) {
  if (operand.kind == Operand::Kind::Computed) {
    operand = replace(operand.value);
  } else if (operand.kind == Operand::Kind::List) {
    for (Operand& item : operand.items) substitute(item, replace);
    operand = Operand::list_of(std::move(operand.items));
  }
}

void substitute(Node& node, const Substitution& replace) {
  for (Argument& argument : node.arguments) substitute(argument.operand, replace);
  for (Block& branch : node.branches) {
    for (Node& inner : branch.nodes) substitute(inner, replace);
    for (Operand& output : branch.outputs) substitute(output, replace);
  }
}

const Operand* find_argument(const Node& node, std::string_view name) {
  const auto found = std::ranges::find(node.arguments, name, &Argument::name);
  return found != node.arguments.end() ? &found->operand : nullptr;
}

Value value_of(const Operand& operand, const std::vector<Value>& values) {
  if (operand.kind == Operand::Kind::Constant) return Value::copy_of(operand.constant->get());
  if (operand.kind == Operand::Kind::Computed) return Value::copy_of(values[operand.value].get());
  std::vector<Value> items;
  items.reserve(operand.items.size());
  for (const Operand& item : operand.items) items.push_back(value_of(item, values));
  return Value::list_of(std::move(items));
}

void store(const Operand& target, Value&& result, std::vector<Value>& values) {
  if (target.kind != Operand::Kind::List) {
    if (target.kind == Operand::Kind::Computed) values[target.value] = std::move(result);
    return;
  }
  const oy_value& list = result.get();
  const bool is_ints = list.tag == OY_TAG_INT_LIST;
  if ((!is_ints && list.tag != OY_TAG_LIST) || list.count != target.items.size()) {
    fail(OY_INVALID_ARGUMENT, "the program expects a list of {}, but the result has {}.",
         target.items.size(), list.count);
  }
  for (size_t i = 0; i < list.count; ++i) {
    store(target.items[i],
          Value::copy_of(is_ints ? oy_value_int(list.as_ints[i]) : list.as_list[i]), values);
  }
}

std::vector<int64_t> strides_in_order(std::span<const size_t> dim_order, IntList sizes) {
  std::vector<int64_t> strides(sizes.size());
  int64_t dense = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    strides[dim_order[i]] = dense;
    if (__builtin_mul_overflow(dense, std::max<int64_t>(sizes[dim_order[i]], 1), &dense)) {
      fail(OY_INVALID_ARGUMENT, "a tensor of shape {} is too large.", to_string(sizes));
    }
  }
  return strides;
}

std::string describe(const Node& node) {
  return fmt::format("node \"{}\" ({})", node.name, node.op);
}

std::string operator_name_of(std::string_view target) {
  constexpr std::string_view kPrefix = "torch.ops.";
  std::string name(target.starts_with(kPrefix) ? target.substr(kPrefix.size()) : target);
  if (name.find("::") == std::string::npos) {
    const size_t dot = name.find('.');
    if (dot == std::string::npos) {
      fail(OY_INVALID_ARGUMENT, "\"{0}\" needs a namespace, as in \"aten::{0}\".", name);
    }
    name.replace(dot, 1, "::");
  }
  return to_string(parse_operator_name(name));
}

}  // namespace opyard::core::graph
