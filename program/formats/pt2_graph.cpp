#include "program/formats/pt2_graph.hpp"

#include <algorithm>
#include <array>

#include "core/support/cancellation.hpp"
#include "core/support/fail.hpp"
#include "core/support/text.hpp"
#include "program/formats/autocast.hpp"
#include "program/formats/pt2_types.hpp"
#include "program/model/wide_ints.hpp"

namespace opyard::loader {
namespace {

using core::graph::Operand;

constexpr std::string_view kHigherOrder = "torch.ops.higher_order.";
constexpr size_t kMaxNodes = 2'000'000;
constexpr size_t kMaxSubgraphDepth = 16;

// The kind of a list's items, or nothing for what is no list.
std::string_view item_kind(std::string_view kind) {
  if (kind == "as_nested_tensors") return "as_tensors";
  if (kind == "as_int_lists") return "as_ints";
  if (kind == "as_float_lists") return "as_floats";
  return kind.ends_with('s') ? kind.substr(0, kind.size() - 1) : "";
}

oy_tag symbolic_tag(std::string_view kind) {
  if (kind == "as_sym_int") return OY_TAG_INT;
  if (kind == "as_sym_float") return OY_TAG_FLOAT;
  return kind == "as_sym_bool" ? OY_TAG_BOOL : OY_TAG_UNSET;
}

// Where a subgraph's inputs or results come as one list, this gives the items.
std::vector<Operand> items_of(const Operand& list) {
  if (list.kind == Operand::Kind::List) return list.items;
  if (list.kind == Operand::Kind::Computed || list.constant->get().tag != OY_TAG_LIST)
    return {list};
  std::vector<Operand> items;
  for (const oy_value& item : core::items_of(list.constant->get())) {
    items.push_back(Operand::of(item));
  }
  return items;
}

// `transformers` exports its mixtures of experts with an operator of its own, because PyTorch
// traces aten::_grouped_mm only in bfloat16. They mean the same.
void use_aten_for_stand_in(core::graph::Node& node) {
  if (node.op != "transformers::grouped_mm_fallback") return;
  node.op = "aten::_grouped_mm";
  for (core::graph::Argument& argument : node.arguments) {
    if (argument.name == "input") argument.name = "self";
    if (argument.name == "weight") argument.name = "mat2";
  }
}

// These give a dtype or a truth value, which the export has put wherever it is used.
bool only_asks_about_dtypes(const core::graph::Node& node) {
  const std::string_view name = std::string_view(node.op).substr(0, node.op.find('.'));
  const auto is_dropped = [](const Operand& each) { return each.kind == Operand::Kind::Constant; };
  return (name == "aten::promote_types" || name == "aten::result_type" ||
          name == "aten::can_cast") &&
         std::ranges::all_of(node.results, is_dropped);
}

// The int that an argument stands for, if that does not fit 64 bits.
std::optional<core::graph::Number> wide_int_in(const JsonValue& argument, const Operand& operand) {
  if (operand.kind != Operand::Kind::Constant || operand.constant->get().tag != OY_TAG_STRING ||
      argument.only_member().is_text()) {
    return std::nullopt;
  }
  return core::graph::Number::from(operand.constant->get());
}

[[noreturn]] void refuse_feature(const core::graph::Node& node, std::string_view advice) {
  core::fail(OY_NOT_IMPLEMENTED, "opyard cannot run {}. {}", describe(node), advice);
}

}  // namespace

GraphReader::GraphReader(const JsonValue& graph, std::vector<core::graph::ValueInfo>& values)
    : graph_(graph), values_(values) {
  for (const JsonValue& meta : graph["tensor_values"].members()) metas_.emplace(meta.key(), meta);
  if (const std::optional<JsonValue> numbers = graph.find("sym_int_values")) {
    for (const JsonValue& number : numbers->members()) numbers_.emplace(number.key(), number);
  }
}

JsonValue GraphReader::meta_of(const std::string& name) const {
  const auto meta = metas_.find(name);
  if (meta == metas_.end()) graph_["tensor_values"].refuse(fmt::format("has no \"{}\"", name));
  return meta->second;
}

void GraphReader::bind(const JsonValue& name, const Operand& operand) {
  if (!scope_.emplace(name.as_text(), operand).second) {
    name.refuse(fmt::format("defines \"{}\" a second time", name.as_text()));
  }
}

Operand GraphReader::named(const JsonValue& name, oy_tag tag, Role role) {
  const std::string& text = name.as_text();
  if (role == Role::Definition) {
    Operand operand = Operand::of(static_cast<core::graph::ValueId>(values_.size()));
    bind(name, operand);
    values_.push_back({text, tag});
    if (const auto number = numbers_.find(text); number != numbers_.end()) {
      values_.back().example_number = read_example(number->second);
      values_.back().formulas = {read_formula(number->second)};
    }
    if (tag != OY_TAG_TENSOR) return operand;
    const JsonValue meta = meta_of(text);
    values_.back().dtype = read_dtype(meta["dtype"]);
    require_strided(meta["layout"]);
    values_.back().example = read_tensor_example(meta);
    if (values_.back().example->is_static) return operand;
    for (const JsonValue& size : meta["sizes"].items()) {
      values_.back().formulas.push_back(read_formula(size));
    }
    return operand;
  }
  const auto known = scope_.find(text);
  if (known == scope_.end())
    name.refuse(fmt::format("uses \"{}\" before anything defines it", text));
  if (role == Role::Item) return known->second;
  const oy_tag found = tag_of(known->second);
  if (tag == OY_TAG_TENSOR ? found != tag : !core::graph::is_number(oy_value_tagged(found, 0))) {
    name.refuse(fmt::format("takes \"{}\" for a {}, which it is not", text,
                            tag == OY_TAG_TENSOR ? "tensor" : "number"));
  }
  return known->second;
}

Operand GraphReader::read_argument(const JsonValue& argument, Role role) {
  const JsonValue member = argument.only_member();
  return read_as(member.key(), member, role);
}

Operand GraphReader::read_as(std::string_view kind, const JsonValue& json, Role role) {
  if (kind == "as_tensor") return named(json["name"], OY_TAG_TENSOR, role);
  if (kind == "as_optional_tensor") return read_argument(json, role);
  if (const oy_tag tag = symbolic_tag(kind); tag != OY_TAG_UNSET) {
    const std::optional<JsonValue> name = json.find("as_name");
    return name ? named(*name, tag, role) : read_argument(json, role);
  }
  if (const std::optional<oy_value> constant = read_constant(kind, json)) {
    return Operand::of(*constant);
  }
  if (item_kind(kind).empty()) json.refuse("is a kind of value that opyard cannot pass");
  if (role == Role::Use && kind.ends_with("tensors")) role = Role::Item;
  std::vector<Operand> items;
  for (const JsonValue& item : json.items()) items.push_back(read_as(item_kind(kind), item, role));
  return Operand::list_of(std::move(items));
}

// Gives the names in a list of arguments to what is already there.
void GraphReader::bind_all(const JsonValue& arguments, std::span<const Operand> operands) {
  std::vector<std::optional<JsonValue>> names;
  for (const JsonValue& argument : arguments.items()) {
    const JsonValue member = argument.only_member();
    const bool is_list = !item_kind(member.key()).empty();
    const std::string_view kind = is_list ? item_kind(member.key()) : member.key();
    for (const JsonValue& each : is_list ? member.items() : std::vector{member}) {
      const bool is_symbolic = symbolic_tag(kind) != OY_TAG_UNSET;
      names.push_back(kind == "as_tensor" ? each["name"]
                      : is_symbolic       ? each.find("as_name")
                                          : std::nullopt);
    }
  }
  if (names.size() != operands.size()) {
    arguments.refuse(fmt::format("names {}, but should name {}",
                                 core::count_of(names.size(), "value"), operands.size()));
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i]) bind(*names[i], operands[i]);
  }
}

std::vector<Operand> GraphReader::define_inputs() {
  std::vector<Operand> inputs;
  for (const JsonValue& input : graph_["inputs"].items()) {
    inputs.push_back(read_argument(input, Role::Definition));
    if (tag_of(inputs.back()) == OY_TAG_LIST) input.refuse("should not be a list");
  }
  return inputs;
}

std::vector<Operand> GraphReader::read_into(std::vector<Node>& nodes) {
  for (const JsonValue& node : graph_["nodes"].items(kMaxNodes, "nodes")) read_node(node, nodes);
  std::vector<Operand> outputs;
  for (const JsonValue& output : graph_["outputs"].items()) {
    outputs.push_back(read_argument(output, Role::Use));
  }
  return outputs;
}

void GraphReader::read_node(const JsonValue& json, std::vector<Node>& nodes) {
  core::stop_if_cancelled();
  const std::optional<JsonValue> name = json.find("name");
  Node node{.name = name ? name->as_text() : std::to_string(nodes.size()),
            .op = json["target"].as_text()};
  if (node.op.starts_with(kHigherOrder)) return read_higher_order(json, std::move(node), nodes);

  for (const JsonValue& input : json["inputs"].items()) {
    node.arguments.push_back({input["name"].as_text(), read_argument(input["arg"], Role::Use)});
  }
  for (const JsonValue& output : json["outputs"].items()) {
    node.results.push_back(read_argument(output, Role::Definition));
  }
  if (node.op.starts_with("torch.ops.")) return read_call(json, std::move(node), nodes);
  read_arithmetic(json, node);
  nodes.push_back(std::move(node));
}

void GraphReader::read_call(const JsonValue& json, Node node, std::vector<Node>& nodes) {
  try {
    node.op = core::graph::operator_name_of(node.op);
  } catch (const Error&) {
    json["target"].refuse("is no operator's name");
  }
  if (only_asks_about_dtypes(node)) return;
  for (size_t i = 0; i < node.arguments.size(); ++i) {
    core::graph::Argument& argument = node.arguments[i];
    if (tag_of(argument.operand) != OY_TAG_STRING) continue;
    if (const auto wide = wide_int_in(json["inputs"].items()[i]["arg"], argument.operand)) {
      argument.operand = Operand::of(wide_int_as_argument(*wide, node, argument, values_));
    }
  }
  use_aten_for_stand_in(node);
  if (autocast_) insert_autocasts(node, *autocast_, values_, nodes);
  nodes.push_back(std::move(node));
}

void GraphReader::read_arithmetic(const JsonValue& json, Node& node) const {
  const auto operation = core::graph::find_operation(node.op);
  if (!operation) refuse_feature(node, "It is a Python function, not an operator.");
  node.kind = Node::Kind::Arithmetic;
  node.operation = *operation;
  const auto is_number = [&](const Operand& operand) {
    return core::graph::is_number(oy_value_tagged(tag_of(operand), 0));
  };
  bool fits = takes_operands(*operation, node.arguments.size()) && node.results.size() == 1 &&
              is_number(node.results[0]);
  const std::vector<JsonValue> inputs = json["inputs"].items();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Operand& operand = node.arguments[i].operand;
    fits = fits && (is_number(operand) || wide_int_in(inputs[i]["arg"], operand));
  }
  if (!fits) json.refuse(fmt::format("has the wrong inputs or outputs for {}", node.op));
}

std::vector<Operand> GraphReader::read_subgraph(const JsonValue& argument,
                                                std::span<const Operand> inputs, Autocast autocast,
                                                std::vector<Node>& nodes) {
  const JsonValue graph = argument["as_graph"]["graph"];
  if (depth_ == kMaxSubgraphDepth) {
    graph.refuse(fmt::format("nests subgraphs more than {} deep", kMaxSubgraphDepth));
  }
  GraphReader reader(graph, values_);
  reader.depth_ = depth_ + 1;
  reader.autocast_ = autocast;
  reader.bind_all(graph["inputs"], inputs);
  std::vector<Operand> outputs;
  for (const Operand& output : reader.read_into(nodes)) {
    std::ranges::copy(items_of(output), std::back_inserter(outputs));
  }
  return outputs;
}

void GraphReader::read_higher_order(const JsonValue& json, Node node, std::vector<Node>& nodes) {
  node.op.erase(0, kHigherOrder.size());
  std::vector<JsonValue> arguments;
  for (const JsonValue& input : json["inputs"].items()) arguments.push_back(input["arg"]);
  if (node.op == "cond") {
    read_cond(json, arguments, node);
    nodes.push_back(std::move(node));
    return;
  }
  if (node.op.starts_with("auto_functionalized") || node.op == "with_effects") {
    refuse_feature(node, "Save the program as exported, without run_decompositions().");
  }
  const bool is_autocast = node.op == "wrap_with_autocast";
  if (!is_autocast && node.op != "wrap_with_set_grad_enabled") {
    refuse_feature(node, "Of the operators that take a graph, it has only cond.");
  }
  const size_t subgraph = is_autocast ? 4 : 1;
  if (arguments.size() <= subgraph) json["inputs"].refuse("lacks the subgraph");
  const Autocast casts = is_autocast ? autocast_within(arguments, autocast_) : autocast_;
  // No run records gradients, so the grad mode changes nothing.
  std::vector<Operand> inputs;
  for (size_t i = subgraph + 1; i < arguments.size(); ++i) {
    inputs.push_back(read_argument(arguments[i], Role::Use));
  }
  const std::vector<Operand> outputs = read_subgraph(arguments[subgraph], inputs, casts, nodes);
  // One that returns nothing may still say that it returns None.
  if (!outputs.empty() && !json["outputs"].items().empty()) bind_all(json["outputs"], outputs);
}

void GraphReader::read_cond(const JsonValue& json, std::span<const JsonValue> arguments,
                            Node& node) {
  if (arguments.size() != 4) json["inputs"].refuse("should be a condition, two graphs and a list");
  node.kind = Node::Kind::Cond;
  node.arguments.push_back({"pred", read_argument(arguments[0], Role::Use)});
  const oy_tag condition = tag_of(node.arguments[0].operand);
  if (condition != OY_TAG_TENSOR && !core::graph::is_number(oy_value_tagged(condition, 0))) {
    arguments[0].refuse("is no condition");
  }
  const std::vector<Operand> inputs = items_of(read_argument(arguments[3], Role::Use));
  for (const JsonValue& subgraph : arguments.subspan(1, 2)) {
    core::graph::Block& branch = node.branches.emplace_back();
    branch.outputs = read_subgraph(subgraph, inputs, autocast_, branch.nodes);
  }
  for (const JsonValue& output : json["outputs"].items()) {
    std::ranges::copy(items_of(read_argument(output, Role::Definition)),
                      std::back_inserter(node.results));
  }
  const auto are_alike = [&](const Operand& a, const Operand& b) {
    return (tag_of(a) == OY_TAG_TENSOR) == (tag_of(b) == OY_TAG_TENSOR) &&
           (b.kind == Operand::Kind::Constant || tag_of(a) == tag_of(b));
  };
  for (const core::graph::Block& branch : node.branches) {
    if (std::ranges::equal(branch.outputs, node.results, are_alike)) continue;
    json["outputs"].refuse("differs from what a branch returns");
  }
}

}  // namespace opyard::loader
