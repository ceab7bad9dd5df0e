#include "cli/gen/plugin_plan.hpp"

#include <algorithm>
#include <map>

#include "core/support/text.hpp"

namespace opyard::cli::gen {
namespace {

void require_distinct(const std::vector<Entry>& entries) {
  std::map<std::string, Place> places;
  for (const Entry& entry : entries) {
    const auto [first, is_new] = places.emplace(to_string(entry.name), entry.place);
    if (is_new) continue;
    refuse(entry.place, "{} is already listed at {}. Give all its kernels in one entry.",
           first->first, to_string(first->second));
  }
}

void require_tensor_arguments(const Kernel& kernel, const core::Schema& schema) {
  std::vector<std::string> tensors;
  for (const core::Parameter& argument : schema.arguments) {
    if (holds_tensors(argument.type)) tensors.push_back(argument.name);
  }
  for (const auto& [argument, place] : kernel.arguments) {
    if (std::ranges::count(tensors, argument) > 0) continue;
    refuse(place, "\"{}\" is not a tensor argument of {}. {}", argument, to_string(schema.name),
           tensors.empty() ? "It has none, so write `arg_meta: null`."
                           : "Name only " + core::list_in_words(tensors, "or") + '.');
  }
}

// Settles the outcome of an entry that is selected and has a schema.
void compare_with_definition(PlannedOperator& op, bool is_func, const SchemaBook& schemas,
                             std::vector<std::string>& warnings) {
  const auto found = schemas.definitions().find(to_string(op.name));
  if (found == schemas.definitions().end()) {
    if (is_func) op.outcome = Outcome::Defined;
    return;
  }
  const auto& [defined, origin] = found->second;
  if (defined == *op.schema) return;
  const std::string both = fmt::format("\n    {}\n  but {} defines\n    {}\n  ",
                                       to_string(*op.schema), origin, to_string(defined));
  if (is_func) {
    refuse(op.place, "this entry has{}Write `op: {}` to implement that, or choose another name.",
           both, found->first);
  }
  warnings.push_back(fmt::format("{}: --schemas gives{}Its kernel is never called there.",
                                 to_string(op.place), both));
}

}  // namespace

PluginPlan plan_plugin(const std::vector<Entry>& entries, const SchemaBook& schemas,
                       const Selection* selection) {
  require_distinct(entries);
  PluginPlan plan;
  for (const Entry& entry : entries) {
    PlannedOperator& op = plan.operators.emplace_back(PlannedOperator{entry});
    if (!op.schema) op.schema = schemas.find(to_string(op.name));
    if (selection != nullptr && !selection->keeps(op.name, op.schema ? &*op.schema : nullptr)) {
      op.outcome = Outcome::NotSelected;
    } else if (!op.schema) {
      op.outcome = Outcome::NoSchema;
    } else {
      compare_with_definition(op, entry.schema.has_value(), schemas, plan.warnings);
      for (const Kernel& kernel : op.kernels) require_tensor_arguments(kernel, *op.schema);
    }
  }
  std::ranges::stable_sort(plan.operators, {}, [](const Entry& op) { return op.name.ns; });
  return plan;
}

}  // namespace opyard::cli::gen
