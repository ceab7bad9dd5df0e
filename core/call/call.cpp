// Where a call begins: it finds its thread and its table, and goes on to the table's entrance.
#include "core/call/call.hpp"

#include <array>
#include <optional>
#include <utility>

#include "core/abstract/mode_scope.hpp"
#include "core/call/fast_path.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

static_assert(OY_TAG_UNSET == 0);
constexpr size_t kMaxQuickDefaults = 12;

[[gnu::always_inline]] inline bool has_plain_results(const Activation& call) {
  if ((call.result_count | call.written[0].tag) == 0) return true;
  return is_plainly(call.table.result_tags, call.written[0]) && call.written[1].tag == OY_TAG_UNSET;
}

[[gnu::cold, gnu::noinline]] oy_error* recover_below(oy_error* outcome, Activation& call) {
  return recover(call, outcome, call.traits & (call.keys | ~kAllKeys), call.written.data());
}

// For a thread that is new or not at home, and for calls with keywords or the wrong counts.
[[gnu::noinline]] oy_error* call_the_long_way(const oy_operator* handle, const oy_value* arguments,
                                              size_t argument_count, oy_value* results,
                                              size_t result_count, const char* const* names) {
  const OperatorEntry& op = OperatorEntry::from(handle);
  Runtime& runtime = Runtime::from(op.runtime);
  ThreadState* thread = nullptr;
  if (oy_error* error = guarded([&] { thread = &runtime.this_thread(); })) return error;
  std::optional<OutermostCall> outermost;
  if (!thread->is_in_call()) outermost.emplace(runtime.threads, *thread);
  if (runtime.threads.calls_must_fence()) std::atomic_thread_fence(std::memory_order_seq_cst);
  const Table* table = runtime.table_of(op);
  return bind_and_enter(op, table, {arguments, argument_count}, names, {results, result_count},
                        table != nullptr ? steering_of(*thread, *table) : Steering{});
}

bool has_counts(const Table* table, size_t argument_count, size_t result_count) {
  return table != nullptr && table->counts[0] == argument_count && table->counts[1] == result_count;
}

// For the wrong counts, which most often means that trailing defaults were left out.
[[gnu::noinline]] oy_error* call_with_defaults(const oy_operator* op, const oy_value* arguments,
                                               size_t argument_count, oy_value* results,
                                               size_t result_count, ThreadState& thread) {
  const Table* table = OperatorEntry::from(op).table.load(std::memory_order_acquire);
  std::array<oy_value, kMaxQuickDefaults> all;
  if (table == nullptr || result_count != table->result_count ||
      argument_count < table->definition->required_arguments ||
      argument_count > table->argument_count || table->argument_count > all.size()) {
    return call_the_long_way(op, arguments, argument_count, results, result_count, nullptr);
  }
  for (size_t i = 0; i < table->argument_count; ++i) {
    copy_value(all[i], i < argument_count ? arguments[i] : table->definition->defaults[i].get());
  }
  return table->entrance(*table, all.data(), thread, results, steering_of(thread, *table));
}

[[gnu::noinline]] oy_error* call_with_defaults_and_end(const oy_operator* op,
                                                       const oy_value* arguments,
                                                       size_t argument_count, oy_value* results,
                                                       size_t result_count, ThreadState& thread) {
  oy_error* outcome =
      call_with_defaults(op, arguments, argument_count, results, result_count, thread);
  thread.end_call();
  return outcome;
}

[[gnu::noinline]] oy_error* call_nested(const oy_operator* op, const oy_value* arguments,
                                        size_t argument_count, oy_value* results,
                                        size_t result_count, ThreadState& thread) {
  const Table* table = OperatorEntry::from(op).table.load(std::memory_order_acquire);
  if (!has_counts(table, argument_count, result_count)) {
    return call_with_defaults(op, arguments, argument_count, results, result_count, thread);
  }
  return table->entrance(*table, arguments, thread, results, steering_of(thread, *table));
}

}  // namespace

[[gnu::noinline]] oy_error* recover(Activation& call, oy_error* outcome, Traits traits,
                                    oy_value* results) {
  const Kernel& kernel = first_candidate(call.table, call.keys);
  outcome = conclude(call.table, kernel, outcome, call.written.data(), results);
  return outcome == &declined ? offer(call.table, call.quick_arguments, results, traits, 1)
                              : outcome;
}

oy_error* call(const oy_operator* op, const oy_value* arguments, size_t argument_count,
               oy_value* results, size_t result_count) {
  Threads& threads = Runtime::from(op->runtime).threads;
  ThreadState* thread = threads.at_home();
  if (thread == nullptr) [[unlikely]] {
    return call_the_long_way(op, arguments, argument_count, results, result_count, nullptr);
  }
  if (thread->is_in_call()) [[unlikely]] {
    return call_nested(op, arguments, argument_count, results, result_count, *thread);
  }
  thread->begin_call(threads.now());
  const Table* table = OperatorEntry::from(op).table.load(std::memory_order_acquire);
  // Not has_counts(), in which GCC lays a jump on the common way.
  if (table != nullptr) [[likely]] {
    if (table->counts[0] == argument_count) [[likely]] {
      if (table->counts[1] == result_count) [[likely]] {
        return table->outermost_entrance(*table, arguments, *thread, results);
      }
    }
  }
  return call_with_defaults_and_end(op, arguments, argument_count, results, result_count, *thread);
}

// Most layers pass on the very arguments and results that they were given. Nothing then needs
// another check or another frame: the next kernel borrows this one.
oy_error* redispatch(const oy_call* call, const oy_value* arguments, oy_value* results) {
  auto& frame = const_cast<Frame&>(Frame::from(call));
  if (arguments != frame.quick_arguments) return redispatch_anew(frame, arguments, results);
  auto& active = static_cast<Activation&>(frame);
  const Traits keys = active.keys;
  if (results != active.written.data() || keys == 0)
    return redispatch_anew(active, arguments, results);
  const Traits below = keys ^ bit(__builtin_clzll(keys) ^ 63);
  const Kernel& kernel = first_candidate(active.table, below);
  // The layer may have entered a fake mode, if the process has one.
  const uint32_t doubts = results->tag | live_modes.load(std::memory_order_relaxed) |
                          (active.dtypes & kernel.doubtful_dtypes);
  if (((active.traits & kernel.leaves_fast_path) | doubts) != 0) [[unlikely]] {
    return redispatch_anew(active, arguments, results);
  }

  // Volatile, so that they wait on the stack and not in registers that would have to be saved.
  void* volatile const own_state = std::exchange(active.state, kernel.state);
  const volatile Traits own_keys = std::exchange(active.keys, below);
  oy_error* outcome = nullptr;
  try {
    outcome = kernel.function(&active, arguments, results);
  } catch (...) {
    outcome = escaped_exception();
  }
  if (outcome != nullptr || !has_plain_results(active)) [[unlikely]] {
    outcome = recover_below(outcome, active);
  }
  active.state = own_state;
  active.keys = own_keys;
  return outcome;
}

oy_error* call_named(const oy_operator* op, const oy_value* arguments, const char* const* names,
                     size_t argument_count, oy_value* results, size_t result_count) {
  return call_the_long_way(op, arguments, argument_count, results, result_count, names);
}

}  // namespace opyard::core
