#include "core/audit/explain.hpp"

#include <fmt/core.h>

#include "core/registry/accepted_dtypes.hpp"
#include "core/registry/decompositions.hpp"
#include "core/registry/precedence.hpp"

namespace opyard::core {
namespace {

std::vector<std::string> dtype_names(const std::optional<std::vector<DType>>& dtypes) {
  if (!dtypes) return {};
  if (dtypes->empty()) return {"no dtype of the device"};
  std::vector<std::string> names;
  names.reserve(dtypes->size());
  for (const DType dtype : *dtypes) names.push_back(to_string(dtype));
  return names;
}

Candidate describe(const Kernel& kernel, const Key& key, std::string reason) {
  Candidate candidate{.reason = std::move(reason)};
  candidate.kind = kernel.is_fallthrough()   ? "fallthrough"
                   : kernel.falls_back()     ? "fallback"
                   : kernel.is_decomposition ? "decomposition"
                                             : kernel.key->name;
  candidate.owner = "built in";
  if (is_built_in(kernel)) return candidate;
  candidate.plugin = kernel.origin.plugin();
  candidate.owner = kernel.origin.owner->describe();
  candidate.source = kernel.origin.source();
  candidate.is_composite = kernel.key->is_composite();
  candidate.needs = names_of_needs(kernel);
  const AcceptedDTypes accepted(kernel, key);
  candidate.dtypes = dtype_names(accepted.general());
  for (const StatedDTypes& each : kernel.argument_dtypes) {
    if (kernel.mismatched || kernel.is_fallback()) break;
    candidate.argument_dtypes.emplace_back(
        kernel.op->definition->schema.arguments[each.argument].name,
        dtype_names(accepted.of(each.argument)));
  }
  return candidate;
}

std::string why_it_is_first(const Key& key, const std::vector<const Kernel*>& kernels) {
  const Kernel& winner = *kernels.front();
  if (winner.falls_back()) return "the operator has no kernel for this key";
  if (winner.is_decomposition)
    return "the device has no kernel for it, but has all that this calls";
  if (kernels.size() > 1 && !is_built_in(*kernels[1])) return why_it_wins(winner, *kernels[1]);
  if (winner.key == &key) return "the only kernel for this key";
  return "the key has no kernel of its own, and this alias covers it";
}

TableRow explain_key(const OperatorEntry& op, const Key& key) {
  std::vector<const Kernel*> kernels;
  append_candidates(op, key, kernels);
  TableRow row{key.name, key.kind == KeyKind::Backend, {}};
  for (const Kernel* kernel : kernels) {
    const bool wins = row.candidates.empty();
    if (!wins && is_built_in(*kernel)) continue;
    if (!wins && is_built_in(*kernels.front())) {
      row.candidates.push_back(
          describe(*kernel, key, "the fallback runs it when a gradient is needed"));
      continue;
    }
    row.candidates.push_back(
        describe(*kernel, key,
                 wins ? why_it_is_first(key, kernels) : why_it_wins(*kernels.front(), *kernel)));
  }
  return row;
}

std::string why_unused(const Kernel& kernel) {
  if (kernel.excluded_by != nullptr) return "excluded by " + kernel.excluded_by->source;
  if (kernel.mismatched && kernel.pattern != nullptr) return "its pattern does not fit the schema";
  if (kernel.stands_back) return "it is a pattern, which serves only to fuse programs";
  if (kernel.mismatched && !objection_to_dtypes(kernel, *kernel.op->definition).empty()) {
    return "it states dtypes for an argument that is no tensor";
  }
  if (kernel.mismatched) return "it was written for " + expectation_of(kernel);
  if (kernel.key->kind == KeyKind::Unprovided) return "no loaded plugin provides this key";
  return "";
}

}  // namespace

std::string why_it_wins(const Kernel& winner, const Kernel& loser) {
  if (loser.falls_back()) return "a kernel comes before a fallback";
  if (winner.is_decomposition && loser.is_decomposition) return "they serve different dtypes";
  if (loser.is_decomposition) return "a kernel comes before a decomposition";
  if (winner.key != loser.key) {
    return fmt::format("{} comes before {}", winner.key->name, loser.key->name);
  }
  return what_ranks(winner, loser);
}

std::string what_ranks(const Kernel& winner, const Kernel& loser) {
  const int32_t priority = winner.origin.owner->settings.priority;
  switch (what_decides(winner, loser)) {
    case Tiebreak::Program:
      return "the program's own kernels come before those of plugins";
    case Tiebreak::Route:
      return fmt::format("the route at {} chooses \"{}\"", winner.route->operators.source,
                         winner.route->plugin);
    case Tiebreak::Priority:
      return fmt::format("priority {} beats {}", priority, loser.origin.owner->settings.priority);
    case Tiebreak::Name:
      return fmt::format("both have priority {}, and \"{}\" wins only by its name", priority,
                         winner.origin.plugin());
    case Tiebreak::Newest:
      break;
  }
  return "the newer registration wins";
}

Explanation explain(const Registry& registry, const OperatorEntry& op) {
  const Definition& definition = *op.definition;
  Explanation explanation{.op = op.full_name,
                          .schema = to_string(definition.schema),
                          .kind = std::string(to_string(kind_of(definition.schema))),
                          .defined_by = definition.origin.describe(),
                          .tags = definition.tags};
  for (const Key* key : registry.layout().keys) explanation.rows.push_back(explain_key(op, *key));
  for (const Kernel* kernel : op.kernels) {
    std::string reason = why_unused(*kernel);
    if (!reason.empty())
      explanation.unused.push_back(describe(*kernel, *kernel->key, std::move(reason)));
  }
  return explanation;
}

}  // namespace opyard::core
