// What bind_pattern_to_op() keeps of a descriptor.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ir/graph.hpp"
#include "core/schema/schema.hpp"

namespace opyard::core {

struct OperatorEntry;

// A few calls. Arguments without a name go by position, and the values have only names.
struct Fragment {
  std::string text;
  graph::Graph graph;
  std::vector<graph::ValueId> parameters;       // the names that it does not define
  std::vector<const OperatorEntry*> operators;  // one for each call, once it is registered
};

struct Pattern {
  Fragment equivalent;
  std::optional<Fragment> replacement;
  std::vector<std::string> constants;
};

// Throws OY_INVALID_ARGUMENT, with a message like that of parse_schema().
Fragment parse_fragment(std::string_view text);

}  // namespace opyard::core
