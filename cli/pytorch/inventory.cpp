#include "cli/pytorch/inventory.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <string>

#include "cli/pytorch/keys.hpp"

namespace opyard::cli::pytorch {
namespace {

using core::Serving;
using core::Winner;

Winner as_winner(const Kernel& kernel) {
  if (kernel.is_fallthrough) return {Serving::Fallthrough, kernel.package};
  return {kernel.key.starts_with("Composite") ? Serving::Composite : Serving::Native,
          kernel.package};
}

std::optional<Winner> winner_on(const Observation& seen, const Operator& op,
                                const std::string& backend) {
  if (backend == "Meta") {
    if (const Kernel* fake = fake_kernel_of(op)) return as_winner(*fake);
    if (op.has_generated_fake) return Winner{Serving::Fallback, std::string(kTorch)};
    return std::nullopt;
  }
  if (const Kernel* own = kernel_at(op, backend)) return as_winner(*own);
  if (const Kernel* composite = composite_of(op)) return as_winner(*composite);
  const auto fallback = std::ranges::find(seen.fallbacks, backend, &Kernel::key);
  if (fallback == seen.fallbacks.end()) return std::nullopt;
  return Winner{Serving::Fallback, fallback->package};
}

// CPU, CUDA, the others that a package serves, and Meta.
std::vector<std::string> list_backends(const Observation& seen) {
  std::set<std::string> others;
  const auto consider = [&](const Kernel& kernel) {
    if (kernel.package == kTorch || kernel.key == "CPU" || kernel.key == "CUDA") return;
    if (!device_of(kernel.key).empty()) others.insert(kernel.key);
  };
  for (const Operator& op : seen.operators) std::ranges::for_each(op.kernels, consider);
  std::ranges::for_each(seen.fallbacks, consider);
  std::vector<std::string> backends = {"CPU", "CUDA"};
  backends.insert(backends.end(), others.begin(), others.end());
  backends.emplace_back("Meta");
  return backends;
}

}  // namespace

core::Inventory list_registrations(const Observation& seen) {
  core::Inventory inventory;
  for (const Operator& op : seen.operators) {
    if (op.schema.empty()) continue;
    core::OperatorRecord record{.schema = op.schema, .defined_by = op.defined_by};
    for (const Kernel& kernel : op.kernels) {
      if (&kernel != kernel_at(op, kernel.key)) continue;
      if (op.defined_by == kTorch && kernel.package == kTorch) continue;
      record.winners[kernel.key] = {as_winner(kernel)};
    }
    if (op.defined_by != kTorch || !record.winners.empty()) {
      inventory.operators[op.name] = std::move(record);
    }
  }
  return inventory;
}

core::Inventory map_coverage(const Observation& seen) {
  core::Inventory inventory{.backends = list_backends(seen)};
  for (const Operator& op : seen.operators) {
    if (op.schema.empty()) continue;
    core::OperatorRecord& record = inventory.operators[op.name];
    record.schema = op.schema;
    for (const std::string& backend : inventory.backends) {
      if (const auto winner = winner_on(seen, op, backend)) record.winners[backend] = {*winner};
    }
  }
  return inventory;
}

}  // namespace opyard::cli::pytorch
