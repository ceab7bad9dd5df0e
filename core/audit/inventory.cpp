#include "core/audit/inventory.hpp"

#include <algorithm>
#include <set>
#include <span>
#include <sstream>

#include "core/ir/pattern.hpp"
#include "core/registry/accepted_dtypes.hpp"
#include "core/registry/decompositions.hpp"
#include "core/registry/precedence.hpp"
#include "core/registry/registry.hpp"
#include "core/support/forks.hpp"

namespace opyard::core {
namespace {

std::vector<std::string> names_of(std::span<const DType> dtypes) {
  std::set<std::string> names;
  for (const DType dtype : dtypes) names.insert(to_string(dtype));
  return {names.begin(), names.end()};
}

Serving serving_of(const Kernel& kernel) {
  if (kernel.is_fallthrough()) return Serving::Fallthrough;
  if (kernel.falls_back()) return Serving::Fallback;
  if (kernel.is_decomposition) return Serving::Decomposed;
  return kernel.key->is_composite() ? Serving::Composite : Serving::Native;
}

Winners winners_at(const OperatorEntry& op, const Key& key) {
  std::vector<const Kernel*> candidates;
  append_candidates(op, key, candidates);
  Winners winners;
  std::set<DType> taken;
  const auto has_taken = [&](std::span<const DType> dtypes) {
    return std::ranges::all_of(dtypes, [&](DType each) { return taken.contains(each); });
  };
  for (const Kernel* kernel : candidates) {
    const std::optional<std::vector<DType>> dtypes = AcceptedDTypes(*kernel, key).general();
    if (is_built_in(*kernel) || (dtypes ? has_taken(*dtypes) : has_taken(kNamedDTypes))) continue;
    winners.push_back({serving_of(*kernel), kernel->origin.plugin(),
                       names_of(dtypes.value_or(std::vector<DType>())), names_of_needs(*kernel)});
    if (!dtypes) break;
    taken.insert(dtypes->begin(), dtypes->end());
  }
  return winners;
}

std::string on_one_line(const Fragment& fragment) {
  constexpr const char* kBlanks = " \t\r";
  std::string text;
  std::istringstream lines(fragment.text);
  for (std::string line; std::getline(lines, line);) {
    line.erase(line.find_last_not_of(kBlanks) + 1).erase(0, line.find_first_not_of(kBlanks));
    if (!line.empty()) text += (text.empty() ? "" : "; ") + line;
  }
  return text;
}

std::vector<BoundPattern> fusions_of(const OperatorEntry& op) {
  std::set<BoundPattern> fusions;
  for (const Kernel* kernel : op.kernels) {
    const Pattern* pattern = kernel->pattern.get();
    if (pattern == nullptr || kernel->excluded_by != nullptr || kernel->mismatched) continue;
    BoundPattern fusion{kernel->origin.plugin(), on_one_line(pattern->equivalent),
                        pattern->replacement ? on_one_line(*pattern->replacement) : "",
                        pattern->constants};
    std::ranges::sort(fusion.constants);
    fusions.insert(std::move(fusion));
  }
  return {fusions.begin(), fusions.end()};
}

}  // namespace

Inventory take_inventory(const Registry& registry) {
  Inventory inventory;
  for (const Key* key : registry.layout().keys) {
    const Key& declared = key->kind == KeyKind::BackendAutograd ? *key->partner : *key;
    if (declared.declaration != nullptr) {
      inventory.added_keys[key->name] = declared.declaration->origin.plugin();
    }
    if (key->kind == KeyKind::Backend) inventory.backends.push_back(key->name);
  }
  std::ranges::reverse(inventory.backends);
  for (const Delegate* delegate : registry.keys.delegates) {
    std::vector<std::string>& keys = inventory.delegates[delegate->origin.plugin()];
    keys.insert(std::ranges::upper_bound(keys, delegate->key->name), delegate->key->name);
  }
  registry.for_each_defined([&](const OperatorEntry& op) {
    OperatorRecord& record = inventory.operators[op.full_name];
    record.schema = to_string(op.definition->schema);
    record.defined_by = op.definition->origin.plugin();
    record.fusions = fusions_of(op);
    for (const Key* key : registry.layout().keys) {
      Winners winners = winners_at(op, *key);
      if (!winners.empty()) record.winners[key->name] = std::move(winners);
    }
  });
  return inventory;
}

const std::vector<std::string>& standard_dtypes() {
  const ForkDelay initialising;
  static const std::vector<std::string> names = names_of(kNamedDTypes);
  return names;
}

}  // namespace opyard::core
