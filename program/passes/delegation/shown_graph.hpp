// The private side of oy_graph.
#pragma once

#include <opyard/delegate.h>

#include <deque>
#include <map>
#include <opyard/cxx/tensor.hpp>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "program/passes/catalog.hpp"

namespace opyard::core::graph {

// A call as a delegate sees it. Each tensor's handle stands for one variable.
struct ShownCall {
  std::string name;
  const Facts* op = nullptr;
  std::vector<Value> arguments;
  std::vector<Value> results;

  ShownCall copy() const;
};

// What is known of a handle.
struct Label {
  Tensor tensor;  // keeps the handle from being used again
  std::string name;
  bool is_constant = false;
};
using Labels = std::unordered_map<const oy_tensor*, Label>;

using core::for_each_tensor;

template <class Visit>
void for_each_tensor(std::span<const Value> values, const Visit& visit) {
  for (const Value& value : values) for_each_tensor(value.get(), visit);
}

// Where a graph meets what is around it.
struct Border {
  std::vector<oy_tensor*> inputs;  // these come first, whether or not a call reads them
  std::vector<oy_tensor*> outputs;
  std::map<const oy_tensor*, const oy_tensor*> updates;  // from an output to an input
};

// It points into the calls and the labels.
class ShownGraph : public oy_graph {
 public:
  ShownGraph(const Catalog& catalog, std::string name, std::span<const ShownCall> calls,
             const Labels& labels, const Border& border);
  ShownGraph(const ShownGraph&) = delete;
  ShownGraph& operator=(const ShownGraph&) = delete;

 private:
  static const oy_variable* find(const oy_graph* graph, oy_value value);
  oy_variable& variable_for(const oy_value& value, const oy_node* producer = nullptr);
  void note_use(const oy_value& argument);

  const Labels& labels_;
  std::string name_;
  std::deque<std::vector<oy_value>> lists_;
  std::deque<oy_node> nodes_;
  std::deque<oy_variable> variables_;
  std::unordered_map<int64_t, oy_variable*> by_bits_;  // of a tensor's address, or of a symbol
  std::vector<const oy_node*> node_list_;
  std::vector<const oy_variable*> variable_list_;
  std::vector<const oy_variable*> inputs_;
  std::vector<const oy_variable*> outputs_;
};

}  // namespace opyard::core::graph
