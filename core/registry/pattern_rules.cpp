// Holds a pattern against the schemas of its operator, and of those that it calls.
#include "core/registry/pattern_rules.hpp"

#include <algorithm>

#include "core/registry/not_found.hpp"
#include "core/registry/type_check.hpp"
#include "core/support/fail.hpp"
#include "core/support/text.hpp"

namespace opyard::core {
namespace {

using graph::Node;
using graph::Operand;

std::string unknown_argument(std::string_view name, const Schema& schema) {
  if (std::ranges::count(schema.arguments, name, &Parameter::name) > 0) return "";
  NearestName nearest(name);
  for (const Parameter& argument : schema.arguments) nearest.consider(argument.name);
  return fmt::format("names \"{}\", which is no argument of {}.{}", name, to_string(schema),
                     did_you_mean(nearest.best()));
}

std::string objection_to(const Fragment& fragment, const Schema& schema) {
  for (const graph::ValueId parameter : fragment.parameters) {
    std::string why = unknown_argument(fragment.graph.values[parameter].name, schema);
    if (!why.empty()) return why;
  }
  const size_t count = fragment.graph.body.outputs.size();
  if (count != schema.results.size()) {
    return fmt::format("returns {}, but {} has {}.", count_of(count, "value"), to_string(schema),
                       schema.results.size());
  }
  const std::string name = to_string(schema.name);
  if (std::ranges::count(fragment.graph.body.nodes, name, &Node::op) == 0) return "";
  return fmt::format("calls {} itself, and so would never end.", name);
}

std::string objection_to_call(const Node& call, const Schema& schema) {
  if (std::ranges::any_of(schema.arguments, &Parameter::is_written)) {
    return "writes to an argument. Call the functional form, which also matches the other";
  }
  std::vector<bool> is_given(schema.arguments.size());
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const auto& [keyword, operand] = call.arguments[i];
    const Parameter* parameter = parameter_for(call, i, schema);
    if (parameter == nullptr) {
      return keyword.empty() ? "has too many arguments by position"
                             : fmt::format("has an unknown argument \"{}\"", keyword);
    }
    const size_t index = parameter - schema.arguments.data();
    if (is_given[index]) return fmt::format("has the argument \"{}\" twice", parameter->name);
    is_given[index] = true;
    if (operand.kind == Operand::Kind::Constant &&
        convert_literal(operand.constant->get(), parameter->type).get().tag == OY_TAG_UNSET) {
      return fmt::format("has an argument \"{}\" that is no {}", parameter->name,
                         to_string(parameter->type));
    }
  }
  for (size_t i = 0; i < is_given.size(); ++i) {
    if (is_given[i] || schema.arguments[i].default_value) continue;
    return fmt::format("lacks the argument \"{}\"", schema.arguments[i].name);
  }
  if (call.results.size() == schema.results.size()) return "";
  return fmt::format("takes {} of its {}. Name each, or write _ for it",
                     count_of(call.results.size(), "result"), schema.results.size());
}

void require_callable(const Registry& registry, const Fragment& fragment) {
  for (const Node& call : fragment.graph.body.nodes) {
    const OperatorEntry* op = registry.find(call.op);
    if (op == nullptr || op->definition == nullptr) refuse_undefined(registry, call.op);
    const Schema& schema = op->definition->schema;
    if (const std::string why = objection_to_call(call, schema); !why.empty()) {
      fail(OY_TYPE_MISMATCH, "its call of {} {}.\n  The operator is {}.", call.op, why,
           to_string(schema));
    }
  }
}

}  // namespace

const Parameter* parameter_for(const graph::Node& call, size_t argument, const Schema& schema) {
  const std::string& keyword = call.arguments[argument].name;
  if (keyword.empty()) {
    const bool fits =
        argument < schema.arguments.size() && !schema.arguments[argument].keyword_only;
    return fits ? &schema.arguments[argument] : nullptr;
  }
  const auto found = std::ranges::find(schema.arguments, keyword, &Parameter::name);
  return found != schema.arguments.end() ? &*found : nullptr;
}

std::string objection_to(const Pattern& pattern, const Schema& schema) {
  if (!is_purely_functional(schema)) {
    return fmt::format(
        "it is bound to {}, but needs an operator that writes to no argument, "
        "returns no view, and returns something.",
        to_string(schema));
  }
  if (std::string why = objection_to(pattern.equivalent, schema); !why.empty()) return "it " + why;
  const Fragment& equivalent = pattern.equivalent;
  const auto name_of = [&](graph::ValueId value) { return equivalent.graph.values[value].name; };
  for (const Parameter& argument : schema.arguments) {
    if (argument.default_value) continue;
    if (std::ranges::count(equivalent.parameters, argument.name, name_of) > 0) continue;
    return fmt::format(
        "it does not use \"{}\", so no match would give that a value. Remove the "
        "argument, or give it a default.",
        argument.name);
  }
  for (const std::string& name : pattern.constants) {
    if (std::string why = unknown_argument(name, schema); !why.empty()) {
      return "its list of constants " + why;
    }
  }
  const std::string why = pattern.replacement ? objection_to(*pattern.replacement, schema) : "";
  return why.empty() ? "" : "its replacement " + why;
}

void require_callable(const Registry& registry, const Pattern& pattern) {
  require_callable(registry, pattern.equivalent);
  if (pattern.replacement) require_callable(registry, *pattern.replacement);
}

}  // namespace opyard::core
