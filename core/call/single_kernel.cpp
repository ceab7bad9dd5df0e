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

// It is never freed, since calls may run while static objects are destroyed.
const Kernel* last_resort() {
  static const Kernel* const kernel = [] {
    auto* made = new Kernel;
    made->function = note_decline;
    made->flags = OY_KERNEL_MIXED_DEVICES;
    made->is_composite = true;  // so that nothing is started or moved for it
    return made;
  }();
  return kernel;
}

// A copy of the operator's table in which only this kernel is left. Meta stays as it is for a
// kernel of another backend, which may need it for prepare_results().
Table table_of(const OperatorEntry& op, const Kernel& kernel, const KeyLayout& layout) {
  Table table = *op.table.load(std::memory_order_acquire);
  const uint32_t start = add_sole_candidate(table, kernel);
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

uint32_t add_sole_candidate(Table& table, const Kernel& kernel) {
  const auto start = static_cast<uint32_t>(table.candidates.size());
  table.candidates.insert(table.candidates.end(), {&kernel, last_resort(), table.candidates[0]});
  return start;
}

oy_error* enter_alone(const Table& table, std::span<const oy_value> arguments,
                      std::span<oy_value> results, Steering steering) {
  Runtime& runtime = Runtime::from(table.op->runtime);
  ThreadState& thread = runtime.this_thread();
  std::optional<OutermostCall> outermost;
  if (!thread.is_in_call()) outermost.emplace(runtime.threads, thread);
  if (runtime.threads.calls_must_fence()) std::atomic_thread_fence(std::memory_order_seq_cst);
  oy_error* outcome = bind_and_enter(*table.op, &table, arguments, nullptr, results, steering);
  if (outcome == nullptr || outcome->code != kDeclinedAlone) return outcome;
  free_error(outcome);
  return &declined;
}

oy_error* call_only(const OperatorEntry& op, const Kernel& kernel,
                    std::span<const oy_value> arguments, oy_value* results, Offer* offer) {
  Runtime& runtime = Runtime::from(op.runtime);
  ThreadState& thread = runtime.this_thread();
  std::optional<OutermostCall> outermost;
  if (!thread.is_in_call()) outermost.emplace(runtime.threads, thread);
  Steering steering{kEveryCall, ~kAllKeys | kBackendKeys};
  Table table = runtime.read([&](const Registry& registry) {
    if (kernel.key->slot >= 0) {
      steering = {kEveryCall | bit(kernel.key->slot), ~kAllKeys | bits(0, kernel.key->slot + 1)};
    }
    return table_of(op, kernel, registry.layout());
  });
  table.stops |= kBackendKeys | (steering.added & kAllKeys);

  Offer* const outer = std::exchange(thread.offer, offer);
  oy_error* outcome = enter_alone(table, arguments, {results, table.result_count}, steering);
  thread.offer = outer;
  return outcome;
}

}  // namespace opyard::core
