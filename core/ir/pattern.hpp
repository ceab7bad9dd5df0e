// What bind_pattern_to_op() keeps of a descriptor.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/ir/graph.hpp"
#include "core/schema/schema.hpp"

namespace opyard::core {

class Registry;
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

// Why the pattern cannot stand for an operator of this schema, or nothing.
std::string objection_to(const Pattern& pattern, const Schema& schema);

// Throws unless each call fits an operator that is defined. Needs the runtime's lock.
void require_callable(const Registry& registry, const Pattern& pattern);

// The parameter that an argument of a fragment's call is for, or null.
const Parameter* parameter_for(const graph::Node& call, size_t argument, const Schema& schema);

// The oy_kernel_fn that runs the Fragment in its state.
oy_error* evaluate_fragment(const oy_call* call, const oy_value* arguments, oy_value* results);

}  // namespace opyard::core
