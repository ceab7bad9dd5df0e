// What the two kinds of entrance to the fast path share, and what redispatch() needs of them.
#pragma once

#include <opyard/plugin.h>

#include <array>
#include <bit>

#include "core/call/frame.hpp"
#include "core/registry/threads.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

// All that a call's tensors say together.
struct Seen {
  [[gnu::always_inline]] void add(const oy_tensor* tensor) {
    traits |= TensorObject::from(tensor).traits;
    dtypes |= TensorObject::from(tensor).dtype_bit;
  }

  Traits traits = 0;
  DTypeBits dtypes = 0;
};

// The frame of a specialised entrance, with all that is needed to pass its call on.
struct Activation : Frame {
  // `written` is left uninitialised.
  Activation(const Table& table, const Kernel& kernel, const oy_value* arguments, Traits keys,
             Seen seen, void* stream)
      : Frame(table, kernel, keys, stream, arguments), traits(seen.traits), dtypes(seen.dtypes) {}

  Traits traits;
  DTypeBits dtypes;
  std::array<oy_value, 1 + kSpareResults> written;
};

// The first candidate at the highest key, if no more than one added device is among the keys.
[[gnu::always_inline]] inline const Kernel& first_candidate(const Table& table, Traits keys) {
  // bit_width(), without the branch for zero.
  return **table.candidates_at(63U - std::countl_zero((keys << 1U) | 1U));
}

[[gnu::always_inline]] inline Steering steering_of(const ThreadState& thread, const Table& table) {
  return {thread.keys.included | table.always, ~thread.keys.excluded};
}

// For a first candidate that did not simply succeed: reports what it did wrong, or goes on to the
// next one.
[[gnu::cold]] oy_error* recover(Activation& call, oy_error* outcome, Traits traits,
                                oy_value* results);

// The entrances for any schema.
oy_error* enter_flexibly(const Table& table, const oy_value* arguments, ThreadState& thread,
                         oy_value* results, Steering steering);
oy_error* enter_flexibly_and_end(const Table& table, const oy_value* arguments, ThreadState& thread,
                                 oy_value* results);

}  // namespace opyard::core
