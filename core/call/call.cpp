// The fast path: no lock, no allocation, and no write to memory that another thread reads often.
// Whatever it does not expect, it hands to the general path before any side effect.
#include "core/call/call.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "core/abstract/mode_scope.hpp"
#include "core/call/frame.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

constexpr TagSet kOnlyTensor = TagSet{1} << OY_TAG_TENSOR;
static_assert(OY_TAG_UNSET == 0);
constexpr size_t kMaxLeadingTensors = 3;
constexpr size_t kMaxQuickDefaults = 12;

// In the pieces in which values are written, since one wide load would wait for them all to land.
[[gnu::always_inline]] inline void copy_value(oy_value& to, const volatile oy_value& from) {
  to.tag = from.tag;
  to.count = from.count;
  to.as_int = from.as_int;
}

[[gnu::always_inline]] inline bool is_plainly(TagSet tags, const oy_value& value) {
  return has_tag(tags, value.tag) && (value.tag < OY_TAG_TENSOR || value.as_tensor != nullptr);
}

// All that is needed after the kernel returns lies here, so that no register has to be saved.
struct Activation : Frame {
  oy_value* results;
  Traits traits;
  std::array<oy_value, 1 + kSpareResults> written;

  // `written` is left uninitialised.
  Activation(const Table& table, const Kernel& kernel, const oy_value* arguments, oy_value* results,
             Traits traits)
      : Frame(table, kernel, traits & table.stops, arguments), results(results), traits(traits) {}
};

// bit_width(), without the branch for zero.
[[gnu::always_inline]] inline size_t entry_for(Traits keys) {
  return 63U - std::countl_zero((keys << 1U) | 1U);
}

[[gnu::always_inline]] inline bool has_plain_results(const Activation& call) {
  if ((call.result_count | call.written[0].tag) == 0) return true;
  return is_plainly(call.table.result_tags, call.written[0]) && call.written[1].tag == OY_TAG_UNSET;
}

oy_error* recover_into(oy_value* results, oy_error* outcome, Activation& call, Traits traits) {
  const Kernel& kernel = **call.table.candidates_at(entry_for(call.keys));
  outcome = conclude(call.table, kernel, outcome, call.written.data(), results);
  return outcome == &declined ? offer(call.table, call.quick_arguments, results, traits, 1)
                              : outcome;
}

[[gnu::cold, gnu::noinline]] oy_error* recover(oy_error* outcome, Activation& call) {
  return recover_into(call.results, outcome, call, call.traits);
}

[[gnu::cold, gnu::noinline]] oy_error* recover_below(oy_error* outcome, Activation& call) {
  return recover_into(call.written.data(), outcome, call, call.traits & (call.keys | ~kAllKeys));
}

// For a schema that begins with kTensors tensors, and has other arguments if kMore.
template <size_t kTensors, bool kMore, size_t kResults>
[[gnu::always_inline]] inline oy_error* enter(const Table& table, const oy_value* arguments,
                                              oy_value* results, Steering steering) {
  Traits traits = steering.added;
#pragma GCC unroll 4
  for (size_t i = 0; i != kTensors; ++i) {
    if (arguments[i].tag != OY_TAG_TENSOR || arguments[i].as_tensor == nullptr) [[unlikely]] {
      return enter_any(table, arguments, results, steering);
    }
    traits |= TensorObject::from(arguments[i].as_tensor).traits;
  }
  for (size_t i = kTensors; kMore && i < table.argument_count; ++i) {
    const oy_value& argument = arguments[i];
    if (!is_plainly(table.plain_tags[i], argument)) [[unlikely]] {
      return enter_any(table, arguments, results, steering);
    }
    if (argument.tag == OY_TAG_TENSOR) traits |= TensorObject::from(argument.as_tensor).traits;
  }
  traits &= steering.kept;

  const Kernel& kernel = **table.candidates_at(entry_for(traits & table.stops));
  if ((traits & kernel.leaves_fast_path) != 0) [[unlikely]] {
    return offer(table, arguments, results, traits, 0);
  }

  Activation call(table, kernel, arguments, results, traits);
  call.written[0].tag = OY_TAG_UNSET;
  call.written[kResults].tag = OY_TAG_UNSET;
  oy_error* outcome = nullptr;
  try {
    outcome = kernel.function(&call, arguments, call.written.data());
  } catch (...) {
    outcome = escaped_exception();
  }
  if (outcome != nullptr || call.written[kResults].tag != OY_TAG_UNSET ||
      (kResults == 1 && !is_plainly(call.table.result_tags, call.written[0]))) [[unlikely]] {
    return recover(outcome, call);
  }
  if constexpr (kResults == 1) copy_value(*call.results, call.written[0]);
  return nullptr;
}

Steering steering_of(const ThreadState& thread, const Table& table) {
  return {thread.keys.included | table.always, ~thread.keys.excluded};
}

// Ending the thread's call here lets call() jump to it, which saves a stack frame.
template <Entrance kEnter>
oy_error* enter_and_end(const Table& table, const oy_value* arguments, oy_value* results,
                        ThreadState& thread) {
  oy_error* outcome = kEnter(table, arguments, results, steering_of(thread, table));
  thread.end_call();
  return outcome;
}

template <Entrance kEnter>
constexpr Entrances kBoth = {kEnter, enter_and_end<kEnter>};

template <size_t kTensors>
Entrances entrances_for(bool more, size_t results) {
  if (more) return results == 0 ? kBoth<enter<kTensors, true, 0>> : kBoth<enter<kTensors, true, 1>>;
  return results == 0 ? kBoth<enter<kTensors, false, 0>> : kBoth<enter<kTensors, false, 1>>;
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
                                               size_t result_count, const ThreadState& thread) {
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
  return table->entrance(*table, all.data(), results, steering_of(thread, *table));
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
                                        size_t result_count, const ThreadState& thread) {
  const Table* table = OperatorEntry::from(op).table.load(std::memory_order_acquire);
  if (!has_counts(table, argument_count, result_count)) {
    return call_with_defaults(op, arguments, argument_count, results, result_count, thread);
  }
  return table->entrance(*table, arguments, results, steering_of(thread, *table));
}

}  // namespace

Entrances choose_entrances(const Definition& definition) {
  const size_t arguments = definition.schema.arguments.size();
  const size_t results = definition.schema.results.size();
  const auto& tags = definition.plain_tags;
  const bool has_lists = std::find(tags.begin(), tags.end(), 0) != tags.end();
  if (results > 1 || has_lists || definition.writes_arguments) return kBoth<enter_any>;

  size_t tensors = 0;
  while (tensors < std::min(arguments, kMaxLeadingTensors) && tags[tensors] == kOnlyTensor) {
    ++tensors;
  }
  constexpr std::array kByTensors = {entrances_for<0>, entrances_for<1>, entrances_for<2>,
                                     entrances_for<kMaxLeadingTensors>};
  return kByTensors.at(tensors)(tensors < arguments, results);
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
  if (!has_counts(table, argument_count, result_count)) [[unlikely]] {
    return call_with_defaults_and_end(op, arguments, argument_count, results, result_count,
                                      *thread);
  }
  return table->outermost_entrance(*table, arguments, results, *thread);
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
  const Kernel& kernel = **active.table.candidates_at(entry_for(below));
  // The layer may have entered a fake mode, if the process has one.
  const uint32_t doubts = results->tag | live_modes.load(std::memory_order_relaxed);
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
