// What the fast path and the general path of a call share.
#pragma once

#include <opyard/plugin.h>

#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "core/registry/table.hpp"

namespace opyard::core {

// A kernel writes its results into a buffer with this many slots to spare, so that one result too
// many is an error and not a corrupted stack.
inline constexpr size_t kSpareResults = 8;

// The private side of oy_call.
struct Frame : oy_call {
  Frame(const Table& table, const Kernel& kernel, Traits remaining, void* native_stream,
        const oy_value* quick_arguments = &kNoQuickArguments) noexcept
      : table(table), quick_arguments(quick_arguments) {
    static_assert(offsetof(Table, counts) == offsetof(oy_call, state));
    std::memcpy(static_cast<oy_call*>(this), static_cast<const void*>(&table),
                offsetof(oy_call, state));
    state = kernel.state;
    keys = remaining;
    stream = native_stream;
  }

  static const Frame& from(const oy_call* call) { return *static_cast<const Frame*>(call); }

  static constexpr oy_value kNoQuickArguments{};

  const Table& table;
  const oy_value* quick_arguments;  // those that the fast path checked, if it made this frame
};

// In the pieces in which values are written, since one wide load would wait for them all to land.
[[gnu::always_inline]] inline void copy_value(oy_value& to, const volatile oy_value& from) {
  to.tag = from.tag;
  to.count = from.count;
  to.as_int = from.as_int;
}

// redispatch() for any call, and for arguments that must be checked.
oy_error* redispatch_anew(const Frame& frame, const oy_value* arguments, oy_value* results);

// Where the keys send a call.
struct Stop {
  int entry;
  Traits key;  // 0 for Undefined
};

Stop next_stop(const Table& table, Traits keys) noexcept;

// Throws for a tensor of another runtime, or of a device type that has been released.
void require_own_devices(const Table& table, const oy_value* arguments);

// Only inside a catch block: the error for an exception that a kernel let escape.
oy_error* escaped_exception() noexcept;

// Looks at what a kernel did. If all is well, it moves `written` to `results`; if not, it releases
// them, and returns `declined` or an error that names the kernel.
oy_error* conclude(const Table& table, const Kernel& kernel, oy_error* outcome, oy_value* written,
                   oy_value* results) noexcept;

// Throws unless the call may write to all its written arguments, and then counts the writes.
void prepare_writes(const Table& table, const oy_value* arguments, Traits traits, Traits kept);

// Runs one kernel, and concludes.
oy_error* run_and_conclude(const Table& table, const Kernel& kernel, Traits keys,
                           const oy_value* arguments, oy_value* results, void* stream) noexcept;
// The same in a call that may need a gradient.
oy_error* run_kernel(const Table& table, const Kernel& kernel, Traits keys,
                     const oy_value* arguments, oy_value* results, void* stream);

// Gives `declined` if a later candidate takes tensors of several devices, and else throws.
oy_error* pass_on_mixed_devices(const Kernel* const* candidate, const std::string& problem);

// Offers checked arguments to each candidate in turn, from the one after the first `skipped`.
oy_error* offer(const Table& table, const oy_value* arguments, oy_value* results, Traits traits,
                size_t skipped);
// The same from the first, for a profiler: `taker` is set to the candidate that took the call.
oy_error* offer_and_name(const Table& table, const oy_value* arguments, oy_value* results,
                         Traits traits, const Kernel*& taker);

// Passes a call on with these keys. Its tensors add only their other traits.
oy_error* continue_at(const Table& table, Traits keys, const oy_value* arguments,
                      oy_value* results);

// Runs the operator at one backend's key, for a kernel that has made other arguments for it.
std::vector<Value> results_at(const Table& table, Traits key, const std::vector<Value>& arguments);

// The way into the general path, which handles every definition and every mistake.
oy_error* enter_any(const Table& table, const oy_value* arguments, oy_value* results,
                    Steering steering);

// For a call that gives keywords or the wrong counts. `table` and `names` may be null.
oy_error* bind_and_enter(const OperatorEntry& op, const Table* table,
                         std::span<const oy_value> arguments, const char* const* names,
                         std::span<oy_value> results, Steering steering);

}  // namespace opyard::core
