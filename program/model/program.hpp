// A graph with its weights, and what it takes and gives.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <opyard/cxx/tensor.hpp>
#include <string>
#include <vector>

#include "core/ir/graph.hpp"
#include "core/registry/dialect.hpp"
#include "core/support/partition_report.hpp"
#include "program/model/expression.hpp"

namespace opyard::core::graph {

class StoredBytes;
struct Part;

// A parameter, a buffer or a tensor constant. Several may share a storage.
struct Weight {
  std::string name;
  ValueId value = 0;
  Tensor tensor;  // in a Program it is on meta, and place_weights() gives it its data
  std::shared_ptr<const StoredBytes> stored;  // null once that is done
};

struct Input {
  std::string name;
  std::string path;         // in the model's Python arguments: "x", "cache['k'][0]"
  std::string argument;     // the name that the path starts with
  bool is_keyword = false;  // the export got that argument by keyword
  Operand operand;          // a constant, if the export baked its value in
  // For a tensor, one for each dimension; for a number, the one that stands for it.
  std::vector<Expression> sizes;
  std::vector<int64_t> example_sizes;  // as exported
  // Of a tensor, as the graph takes them to be.
  std::vector<Expression> strides;
  Expression storage_offset = Expression::of(0);
};

// Stands beside the entry of Graph::body.outputs with the same index.
struct Output {
  std::string path;            // in the model's Python result: "", "[0]", "['logits']"
  std::vector<int64_t> sizes;  // -1 where it varies
  // If set, this is no answer, but the new content of that weight or input.
  std::optional<ValueId> written_to;
  bool is_wide_int = false;  // a constant, which the graph has as the text of its digits
};

struct Range {
  Expression size;
  std::optional<int64_t> min;
  std::optional<int64_t> max;

  // Export gives each dynamic size the bound 2, and PyTorch lets such a one be 1 or 0.
  std::optional<int64_t> least() const { return min == 2 ? 0 : min; }
};

struct SymbolRange {
  std::optional<int64_t> min;
  std::optional<int64_t> max;
};
using SymbolRanges = std::map<std::string, SymbolRange, std::less<>>;

struct Program {
  std::string name;  // for messages
  Graph graph;
  std::vector<Weight> weights;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<Range> ranges;
  std::vector<Expression> guards;     // over the symbols below and the names of numbers
  bool guards_read_strides = false;   // or offsets
  std::string call_structure = "{}";  // as in oy_program
  bool may_be_delegated = true;

  // These come from lowering.
  Dialect dialect = Dialect::ATen;
  Block constants;                   // runs once, at load, and the body uses its values
  std::vector<std::string> remarks;  // on the fusions that were not made
  std::vector<std::shared_ptr<Part>> parts;
  std::vector<LeftOut> left_out;  // for each delegate in turn
};

inline std::string answer_name(size_t index) { return "output" + std::to_string(index); }

// "x.shape[1]".
inline std::string size_symbol(const Input& input, size_t dim) {
  return input.name + ".shape[" + std::to_string(dim) + ']';
}

inline std::string stride_symbol(const Input& input, size_t dim) {
  return input.name + ".stride(" + std::to_string(dim) + ')';
}

inline std::string offset_symbol(const Input& input) { return input.name + ".storage_offset()"; }

}  // namespace opyard::core::graph
