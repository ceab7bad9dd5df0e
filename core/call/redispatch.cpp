// How a running kernel passes its call on.
#include <algorithm>
#include <bit>
#include <vector>

#include "core/abstract/mode_scope.hpp"
#include "core/call/call.hpp"
#include "core/call/frame.hpp"
#include "core/registry/not_found.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

oy_error* continue_at(const Table& table, Traits keys, const oy_value* arguments,
                      oy_value* results) {
  // The thread has joined the runtime by now, so this cannot throw.
  ThreadState& thread = Runtime::from(table.op->runtime).this_thread();
  return table.entrance(table, arguments, thread, results,
                        {keys | kEveryCall | kRedispatched, keys | ~kAllKeys});
}

std::vector<Value> results_at(const Table& table, Traits key, const std::vector<Value>& arguments) {
  std::vector<oy_value> values(arguments.size() + table.result_count);
  std::transform(arguments.begin(), arguments.end(), values.begin(),
                 [](const Value& argument) { return argument.get(); });
  const std::span<oy_value> returned = std::span(values).last(table.result_count);
  std::vector<Value> results(returned.size());
  check(continue_at(table, key, values.data(), returned.data()));
  std::transform(returned.begin(), returned.end(), results.begin(), Value::adopt);
  return results;
}

oy_error* redispatch_anew(const Frame& frame, const oy_value* arguments, oy_value* results) {
  const Table& table = frame.table;
  const Traits running = next_stop(table, frame.keys).key;
  if (running == 0) {
    return guarded([&] {
      fail(OY_NOT_IMPLEMENTED, "cannot redispatch {}: the call has no key left.", frame.op->name);
    });
  }
  const Traits keys = frame.keys & ~running;
  // The thread has joined the runtime by now, so this cannot throw.
  ThreadState& state = Runtime::from(frame.op->runtime).this_thread();
  const oy_thread_keys thread = state.keys;
  Steering steering{keys | kEveryCall | kRedispatched | (thread.included & (kFake | kWatched)),
                    keys | ~kAllKeys};
  // A layer may pass other tensors, or change the mode, so whether to record is decided anew.
  if (constexpr Traits kAutograd = bit(kAutogradSlot); running > kAutograd) {
    steering.added = (steering.added & ~kAutograd) | ((thread.included | table.always) & kAutograd);
    steering.kept = (steering.kept & ~kAutograd) | (~thread.excluded & kAutograd);
  }
  return table.entrance(table, arguments, state, results, steering);
}

oy_error* redispatch_to(const oy_call* call, oy_device device, const oy_value* arguments,
                        oy_value* results) {
  const Table& table = Frame::from(call).table;
  if ((call->keys & bit(kAutogradSlot)) != 0 &&
      next_stop(table, call->keys).key > bit(kAutogradSlot)) {
    return guarded([&] {
      fail(OY_GRADIENT_FAILED,
           "this call of {} needs a gradient, which redispatch_to() would pass over. A layer uses "
           "redispatch().",
           call->op->name);
    });
  }
  // The thread has joined the runtime by now, so this cannot throw.
  if (has_live_modes() && thread_mode(call->op->runtime) != nullptr) [[unlikely]] {
    device = {OY_DEVICE_META, 0};
  }
  int slot = device.type == OY_DEVICE_META ? kMetaSlot : kCpuSlot;
  if (device.type != OY_DEVICE_CPU && device.type != OY_DEVICE_META) {
    const DeviceSlot* added = table.layout->find_device(device.type).get();
    if (added == nullptr) {
      return guarded([&] { refuse_device(Runtime::from(call->op->runtime), device.type); });
    }
    slot = added->slot;
  }
  // Tensors of any device may come along, and their keys will not be looked at again.
  if (oy_error* error = guarded([&] { require_own_devices(table, arguments); })) return error;
  return continue_at(table, bit(slot), arguments, results);
}

}  // namespace opyard::core
