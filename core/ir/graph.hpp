// A computation as plain data, in which each value is defined once and before its uses. It belongs
// to no runtime and no device, so it can be copied and rewritten freely.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <opyard/cxx/types.hpp>
#include <span>
#include <string>
#include <vector>

#include "core/ir/arithmetic.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core::graph {

// An index into Graph::values.
using ValueId = uint32_t;

// A tensor's shape in the export.
struct Example {
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;  // empty also where they depend on data
  bool is_static = true;         // it has these sizes in every run
  int64_t storage_offset = 0;

  // Of its memory, outermost first. One that was broadcast says nothing of an order.
  std::vector<size_t> dim_order() const;
};

// A tensor, or a number that is known only in a run.
struct ValueInfo {
  std::string name;
  oy_tag tag = OY_TAG_TENSOR;
  // Of a tensor. One that a replacement passes from call to call has no example, and any dtype.
  DType dtype = DType::Float32;
  std::optional<Example> example;
  int64_t example_number = 1;
  bool is_on_host = false;  // although the program runs on an added device
  // In the export's symbols: one for an int, and one for each size of a tensor that is not static.
  std::vector<std::string> formulas;
};

// What a node is given or a block returns.
struct Operand {
  enum class Kind : uint8_t { Constant, Computed, List };

  static Operand of(const oy_value& borrowed);
  static Operand of(ValueId value) { return {.kind = Kind::Computed, .value = value}; }
  // A constant, if all the items are.
  static Operand list_of(std::vector<Operand> items);

  Kind kind = Kind::Constant;
  ValueId value = 0;
  std::shared_ptr<const Value> constant;
  std::vector<Operand> items;
};

struct Argument {
  std::string name;
  Operand operand;
};

struct Block;

struct Node {
  enum class Kind : uint8_t {
    Call,        // of `op`; the arguments go by name, and those with defaults may be absent
    Arithmetic,  // `operation` on numbers
    Cond,        // runs the first branch if its one argument is true, else the second
    Fused,       // runs the first branch, and if that is declined the second, which it replaced
    Part,        // what a delegate runs as one
  };

  Kind kind = Kind::Call;
  Operation operation = Operation::Add;
  std::string name;
  std::string op;  // "aten::add.Tensor"; for the other kinds, only to be shown
  std::vector<Argument> arguments;
  // The values that it defines, one entry for each result. A constant stands for one that is
  // dropped, and so does the absence of all.
  std::vector<Operand> results;
  std::vector<Block> branches;  // they use the values around them directly

  // These come from lowering.
  std::string out_variant;
  bool calls_out_variant = false;   // else that is only `op` with a destination, so `op` is called
  bool may_decline = false;         // it makes a constant for a fusion, which can be undone
  std::vector<ValueId> to_reorder;  // results that must be laid out as their examples are
  bool unpacks = false;             // it restores a weight that only the fusion had kept
  bool runs_on_host = false;        // although the program runs on an added device
  bool uploads = false;             // it is a _to_copy from the host that keeps any strides
  // Of a fusion: the plugin that had to outrank those who serve the calls that it replaced.
  std::string taker;
  // Of a part: its place among the program's, and the arguments that it updates.
  size_t part = 0;
  std::vector<size_t> written_arguments;
};

struct Block {
  std::vector<Node> nodes;  // in running order
  std::vector<Operand> outputs;
};

struct Graph {
  std::vector<ValueInfo> values;  // those that no node defines are given to a run
  Block body;
};

// That of the value which it has in a run.
oy_tag tag_of(const std::vector<ValueInfo>& values, const Operand& operand);

void for_each_value(const Operand& operand, const std::function<void(ValueId)>& visit);
void for_each_result(const Node& node, const std::function<void(ValueId)>& visit);

// Each of these goes into branches too.
void for_each_node(const Block& block, const std::function<void(const Node&)>& visit);
void for_each_use(const Node& node, const std::function<void(ValueId)>& visit);

// For each value, whether a node or an output uses it.
std::vector<bool> find_used(const Graph& graph);

// Puts what `replace` gives in the place of each value that is used, in branches too.
using Substitution = std::function<Operand(ValueId)>;
void substitute(Operand& operand, const Substitution& replace);
void substitute(Node& node, const Substitution& replace);

// Null if the node does not give it.
const Operand* find_argument(const Node& node, std::string_view name);

// Reads and writes the values of a run. A list is taken apart for a target that is one.
Value value_of(const Operand& operand, const std::vector<Value>& values);
void store(const Operand& target, Value&& result, std::vector<Value>& values);

// Without gaps, and with the dimensions in that order. Throws if they overflow.
std::vector<int64_t> strides_in_order(std::span<const size_t> dim_order, IntList sizes);

// `node "add_1" (aten::add.Tensor)`.
std::string describe(const Node& node);

// "aten::add.Tensor" for that, for "aten.add.Tensor" and for "torch.ops.aten.add.Tensor". Throws
// OY_INVALID_ARGUMENT for what is no operator's name.
std::string operator_name_of(std::string_view target);

}  // namespace opyard::core::graph
