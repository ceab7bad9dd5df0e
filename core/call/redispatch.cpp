// What a running kernel can ask of the dispatcher.
#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "core/abstract/mode_scope.hpp"
#include "core/call/call.hpp"
#include "core/call/destination.hpp"
#include "core/call/device_call.hpp"
#include "core/call/frame.hpp"
#include "core/call/kernel_watch.hpp"
#include "core/device/allocation_hook.hpp"
#include "core/device/memory.hpp"
#include "core/registry/not_found.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

// The keys are given, and the tensors add only their other traits.
oy_error* continue_at(const Table& table, Traits keys, const oy_value* arguments,
                      oy_value* results) {
  return table.entrance(table, arguments, results,
                        {keys | kEveryCall | kRedispatched, keys | ~kAllKeys});
}

oy_tensor* same_shape_on(const oy_tensor* like, oy_device device, const Table& table,
                         bool keep_offset) {
  oy_tensor_spec spec = spec_of(like);
  spec.device = device;
  if (!keep_offset) spec.storage_offset = 0;
  const auto hook = allocation_hook.load(std::memory_order_relaxed);
  const auto allocate = hook != nullptr ? hook : allocate_tensor;
  return allocate(spec, table.layout->find_device(device.type)).release();
}

// The argument that a result such as `Tensor(a!)` stands for.
const oy_value& aliased_argument(const Schema& schema, const Parameter& result,
                                 const oy_value* arguments) {
  if (const auto index = written_argument(schema, result)) return arguments[*index];
  fail(OY_INVALID_ARGUMENT, "prepare_results() cannot make the view that {} returns.",
       to_string(schema.name));
}

bool has_shape_rule(const Frame& frame) {
  const Table& table = frame.table;
  const Kernel& rule = **table.candidates_at(slot_entry(kMetaSlot));
  if (rule.function != nullptr && !rule.is_fallback()) return true;
  if (!table.op->warned_of_no_shape_rule.exchange(true, std::memory_order_relaxed)) {
    Runtime::from(table.op->runtime)
        .log(OY_LOG_WARNING,
             fmt::format("a kernel of {} needs the operator's Meta kernel for its shapes, and is "
                         "passed over because there is none. Is [plugins.meta] in the manifest?",
                         table.op->name));
  }
  return false;
}

std::vector<Value> run_shape_rule(const Frame& frame, const oy_value* arguments) {
  constexpr oy_device kMeta{OY_DEVICE_META, 0};
  std::vector<Value> twins;
  twins.reserve(frame.argument_count);
  for (const oy_value& argument : std::span(arguments, frame.argument_count)) {
    twins.push_back(map_tensors(
        argument.tag == OY_TAG_DEVICE ? oy_value_device(kMeta) : argument,
        [&](const oy_tensor* tensor) { return same_shape_on(tensor, kMeta, frame.table, true); }));
  }
  return results_at(frame.table, bit(kMetaSlot), twins);
}

bool lacks_a_dtype(const DeviceSlot* device, const std::vector<Value>& results) {
  if (device == nullptr || device->dtypes.empty()) return false;
  bool lacks = false;
  for (const Value& result : results) {
    for_each_tensor(result.get(), [&](const oy_tensor* tensor) {
      lacks |= std::ranges::count(device->dtypes, from_c(tensor->dtype)) == 0;
    });
  }
  return lacks;
}

// With `flags`, the result may be the destination on offer.
oy_error* prepare(const oy_call* call, const oy_value* arguments, std::optional<uint32_t> flags,
                  oy_value* results) {
  const Frame& frame = Frame::from(call);
  bool declines = false;
  oy_error* error = guarded([&] {
    const oy_device device = device_of_call(
        frame.table, next_stop(frame.table, frame.keys & kBackendKeys).key, arguments);
    if (device.type == OY_DEVICE_META) {
      fail(OY_INVALID_ARGUMENT,
           "prepare_results() runs the Meta kernel of {}, so that kernel cannot use it. Nor "
           "can a composite, which is what a kernel without a key becomes: set oy_kernel.key.",
           frame.op->name);
    }
    declines = !has_shape_rule(frame);
    if (declines) return;
    const Schema& schema = frame.table.definition->schema;
    std::vector<Value> made = run_shape_rule(frame, arguments);
    declines = lacks_a_dtype(frame.table.layout->find_device(device.type).get(), made);
    if (declines) return;
    const auto allocate = [&](const oy_tensor* shape) {
      if (flags) {
        oy_tensor_spec wanted = spec_of(shape);
        wanted.device = device;
        if (oy_tensor* taken = take_destination(call, arguments, &wanted, *flags)) return taken;
      }
      return same_shape_on(shape, device, frame.table, false);
    };
    for (size_t i = 0; i < made.size(); ++i) {
      const Parameter& result = schema.results[i];
      made[i] = result.alias.empty() ? map_tensors(made[i].get(), allocate)
                                     : Value::copy_of(aliased_argument(schema, result, arguments));
    }
    for (size_t i = 0; i < made.size(); ++i) {
      if (schema.results[i].alias.empty()) for_each_tensor(made[i].get(), note_new_tensor);
    }
    std::transform(made.begin(), made.end(), results, [](Value& each) { return each.release(); });
  });
  return declines ? &declined : error;
}

}  // namespace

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
  const oy_thread_keys thread = Runtime::from(frame.op->runtime).this_thread().keys;
  Steering steering{keys | kEveryCall | kRedispatched | (thread.included & (kFake | kWatched)),
                    keys | ~kAllKeys};
  // A layer may pass other tensors, or change the mode, so whether to record is decided anew.
  if (constexpr Traits kAutograd = bit(kAutogradSlot); running > kAutograd) {
    steering.added = (steering.added & ~kAutograd) | ((thread.included | table.always) & kAutograd);
    steering.kept = (steering.kept & ~kAutograd) | (~thread.excluded & kAutograd);
  }
  return table.entrance(table, arguments, results, steering);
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

oy_error* prepare_results(const oy_call* call, const oy_value* arguments, oy_value* results) {
  return prepare(call, arguments, std::nullopt, results);
}

oy_error* prepare_results_into(const oy_call* call, const oy_value* arguments, uint32_t flags,
                               oy_value* results) {
  return prepare(call, arguments, flags, results);
}

}  // namespace opyard::core
