// How an input must lie in memory for the graph to treat it as it did the export's example.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "program/run/executable.hpp"

namespace opyard::core::graph {

// For an input that is a tensor.
const Example& example_of(const Program& program, const Input& input);

struct InputLayout {
  std::vector<int64_t> strides;
  std::optional<int64_t> storage_offset;  // nothing if any will do
  bool has_strides = false;               // the given tensor has them, but where a size is 1
};

// For the tensor that is `arranged[index]`. Where that has other strides, these are for a copy.
// They then overlap only if the graph addresses the storage of an example that did.
InputLayout layout_for(const Executable& executable, std::span<const oy_value> arranged,
                       size_t index);

}  // namespace opyard::core::graph
