// Turns a graph of PyTorch's export schema into ours.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>

#include "core/ir/graph.hpp"
#include "program/formats/autocast.hpp"
#include "program/formats/json_tree.hpp"

namespace opyard::loader {

// Reads the main graph or a subgraph, each of which has names of its own. A subgraph that only
// switches a mode dissolves into the graph around it.
class GraphReader {
 public:
  // Adds the values that it meets to `values`.
  GraphReader(const JsonValue& graph, std::vector<core::graph::ValueInfo>& values);

  // For the main graph: makes a value for each input.
  std::vector<core::graph::Operand> define_inputs();

  // Appends the nodes, and gives the outputs.
  std::vector<core::graph::Operand> read_into(std::vector<core::graph::Node>& nodes);

  // The TensorMeta of a tensor.
  JsonValue meta_of(const std::string& name) const;

 private:
  using Operand = core::graph::Operand;
  using Node = core::graph::Node;
  // A list that mixes tensors and numbers is written as one of tensors, so an Item may be either.
  enum class Role { Use, Item, Definition };

  Operand read_argument(const JsonValue& argument, Role role);
  Operand read_as(std::string_view kind, const JsonValue& json, Role role);
  Operand named(const JsonValue& name, oy_tag tag, Role role);
  void bind(const JsonValue& name, const Operand& operand);
  void bind_all(const JsonValue& arguments, std::span<const Operand> operands);

  void read_node(const JsonValue& json, std::vector<Node>& nodes);
  void read_call(const JsonValue& json, Node node, std::vector<Node>& nodes);
  void read_arithmetic(const JsonValue& json, Node& node) const;
  void read_higher_order(const JsonValue& json, Node node, std::vector<Node>& nodes);
  void read_cond(const JsonValue& json, std::span<const JsonValue> arguments, Node& node);
  std::vector<Operand> read_subgraph(const JsonValue& argument, std::span<const Operand> inputs,
                                     Autocast autocast, std::vector<Node>& nodes);
  oy_tag tag_of(const Operand& operand) const { return core::graph::tag_of(values_, operand); }

  JsonValue graph_;
  std::vector<core::graph::ValueInfo>& values_;
  std::unordered_map<std::string_view, JsonValue> metas_;
  std::unordered_map<std::string_view, JsonValue> numbers_;
  std::unordered_map<std::string_view, Operand> scope_;
  size_t depth_ = 0;
  Autocast autocast_;
};

}  // namespace opyard::loader
