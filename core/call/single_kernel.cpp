#include "core/call/single_kernel.hpp"

#include <optional>
#include <utility>

#include "core/call/frame.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

// Stands behind the kernel, and turns its decline into an error that nothing else gives.
constexpr oy_code kDeclinedAlone = -1;

oy_error* note_decline(const oy_call* /*call*/, const oy_value* /*arguments*/,
                       oy_value* /*results*/) {
  return new_error(kDeclinedAlone, "");
}

// A copy of the operator's table in which only this kernel is left. Meta stays as it is for a
// kernel of another backend, which may need it for prepare_results().
Table table_of(const OperatorEntry& op, const Kernel& kernel, const Kernel& last_resort,
               const KeyLayout& layout) {
  Table table = *op.table.load(std::memory_order_acquire);
  const auto start = static_cast<uint32_t>(table.candidates.size());
  table.candidates.insert(table.candidates.end(), {&kernel, &last_resort, table.candidates[0]});
  for (const Key* key : layout.keys) {
    const bool is_backend = key->kind == KeyKind::Backend || key->kind == KeyKind::Undefined;
    if (key == kernel.key || (kernel.is_composite && is_backend) ||
        (kernel.is_decomposition && key->is_added_device())) {
      table.starts.at(entry_of(*key)) = start;
    }
  }
  table.note_first_on_cpu();
  return table;
}

}  // namespace

oy_error* call_only(const OperatorEntry& op, const Kernel& kernel,
                    std::span<const oy_value> arguments, oy_value* results, Offer* offer) {
  Runtime& runtime = Runtime::from(op.runtime);
  Kernel last_resort;
  last_resort.function = note_decline;
  last_resort.flags = OY_KERNEL_MIXED_DEVICES;
  last_resort.is_composite = true;  // so that nothing is started or moved for it

  ThreadState& thread = runtime.this_thread();
  std::optional<OutermostCall> outermost;
  if (!thread.is_in_call()) outermost.emplace(runtime.threads, thread);
  Steering steering{kEveryCall, ~kAllKeys | kBackendKeys};
  Table table = runtime.read([&](const Registry& registry) {
    if (kernel.key->slot >= 0) {
      steering = {kEveryCall | bit(kernel.key->slot), ~kAllKeys | bits(0, kernel.key->slot + 1)};
    }
    return table_of(op, kernel, last_resort, registry.layout());
  });
  table.stops |= kBackendKeys | (steering.added & kAllKeys);

  Offer* const outer = std::exchange(thread.offer, offer);
  oy_error* outcome =
      bind_and_enter(op, &table, arguments, nullptr, {results, table.result_count}, steering);
  thread.offer = outer;
  if (outcome == nullptr || outcome->code != kDeclinedAlone) return outcome;
  free_error(outcome);
  return &declined;
}

}  // namespace opyard::core
