// The entrance to the fast path that takes any schema, and looks at each tensor on its own. It also
// opens the thread's lane and gives out tickets, which the specialised entrances rely on. What it
// is not sure of goes to the general path.
#include <optional>

#include "core/abstract/mode_scope.hpp"
#include "core/call/device_call.hpp"
#include "core/call/fast_path.hpp"
#include "core/device/capture.hpp"
#include "core/device/lanes.hpp"
#include "core/registry/running_device.hpp"
#include "core/registry/type_check.hpp"
#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

// False unless the value fits as it is, and holds no list inside a list.
bool see_unusual(const oy_value& value, TagSet tags, const Type& type, Seen& seen) {
  if (value.tag != OY_TAG_LIST) {
    const bool may_be_empty = value.tag == OY_TAG_INT_LIST || value.tag == OY_TAG_STRING;
    return may_be_empty && value.count == 0 && has_tag(tags, value.tag);
  }
  const TagSet item_tags = item_tags_of(type);
  if (item_tags == 0 || (value.count > 0 && value.as_list == nullptr)) return false;
  for (const oy_value& item : items_of(value)) {
    if (!is_plainly(item_tags, item)) return false;
    if (item.tag == OY_TAG_TENSOR) seen.add(item.as_tensor);
  }
  return true;
}

bool see_all(const Table& table, const oy_value* arguments, Seen& seen) {
  for (size_t i = 0; i < table.argument_count; ++i) {
    const oy_value& argument = arguments[i];
    if (is_plainly(table.plain_tags[i], argument)) {
      if (argument.tag == OY_TAG_TENSOR) seen.add(argument.as_tensor);
    } else if (!see_unusual(argument, table.plain_tags[i],
                            table.definition->schema.arguments[i].type, seen)) {
      return false;
    }
  }
  return true;
}

enum class Way { General, WithoutStream, OnLane };

// Finds the way to the first candidate, for arguments that see_all() has passed.
class WayFinder {
 public:
  WayFinder(const Table& table, const oy_value* arguments, Seen seen, const Kernel& kernel)
      : table_(table), arguments_(arguments), seen_(seen), kernel_(kernel) {}

  [[gnu::always_inline]] Way find(ThreadState& thread) const {
    const Traits keys = seen_.traits & table_.stops;
    const Traits doubts = seen_.traits & kernel_.leaves_fast_path;
    const Traits key = seen_.traits & kDeviceKeys;
    if (key == 0) {
      const bool is_meta = (keys & bit(kMetaSlot)) != 0 && !has_live_modes();
      const Traits harmless = is_meta ? bit(kMetaSlot) | kOffCpu : 0;
      return (doubts & ~harmless) == 0 && takes_dtypes(0) ? Way::WithoutStream : Way::General;
    }
    const DeviceSlot* slot = table_.layout->device_at(key);  // null for several, too
    if (slot == nullptr || (keys & key) == 0 || (doubts & ~(key | kOffCpu)) != 0) {
      return Way::General;
    }
    const bool is_above_backends = keys > kBackendKeys;
    if (is_above_backends || kernel_.only_calls()) {
      const bool may_mix = is_above_backends || kernel_.is_composite;
      const bool is_sure = (may_mix ? has_no_stranger(*slot) : index_of_all(*slot).has_value()) &&
                           takes_dtypes(0) && (thread.lane.is_open() || !is_capturing());
      return is_sure ? Way::WithoutStream : Way::General;
    }
    return find_lane(thread, *slot);
  }

 private:
  static bool is_capturing() { return DeviceGraph::in_capture() != nullptr; }

  static const DeviceSlot* slot_of(const oy_tensor* tensor) {
    return TensorObject::from(tensor).shared_storage().device.get();
  }

  // Whether `holds` is true of each tensor, which it gets after the number of its argument.
  template <class Holds>
  [[gnu::always_inline]] bool all_tensors(const Holds& holds) const {
    for (size_t i = 0; i < table_.tensors_end; ++i) {
      const oy_value& argument = arguments_[i];
      if (argument.tag == OY_TAG_TENSOR) {
        if (!holds(i, argument.as_tensor)) return false;
      } else if (argument.tag == OY_TAG_LIST) {
        for (const oy_value& item : items_of(argument)) {
          if (item.tag == OY_TAG_TENSOR && !holds(i, item.as_tensor)) return false;
        }
      }
    }
    return true;
  }

  [[gnu::always_inline]] Way find_lane(ThreadState& thread, const DeviceSlot& slot) const {
    const std::optional<int32_t> index = index_of_all(slot);
    if (!index || !takes_dtypes(kernel_.falls_back() ? 0 : slot.other_dtypes)) return Way::General;
    const Lane& lane = thread.lane;
    if (!lane.leads_to(&slot, *index) &&
        !open_lane(thread, table_.layout->find_device(slot.type), *index)) {
      return Way::General;
    }
    all_tensors([&](size_t /*argument*/, const oy_tensor* tensor) {
      if (!has_ticket(tensor, lane.ticket) && slot_of(tensor) != nullptr) {
        admit_to_lane(lane, tensor);
      }
      return true;
    });
    return Way::OnLane;
  }

  bool stays_on_host(const oy_tensor* tensor) const {
    return (kernel_.flags & OY_KERNEL_HOST_SCALARS) != 0 && is_host_scalar(tensor);
  }

  [[gnu::always_inline]] bool takes_dtypes(DTypeBits lacking) const {
    return (seen_.dtypes & (kernel_.doubtful_dtypes | lacking)) == 0 ||
           all_tensors([&](size_t argument, const oy_tensor* tensor) {
             const DTypeBits doubtful = kernel_.doubtful_dtypes_of(argument) | lacking;
             return (TensorObject::from(tensor).dtype_bit & doubtful) == 0 || stays_on_host(tensor);
           });
  }

  // A tensor of another runtime, or of a released device type, may have the same key.
  bool has_no_stranger(const DeviceSlot& slot) const {
    return all_tensors([&](size_t /*argument*/, const oy_tensor* tensor) {
      return slot_of(tensor) == &slot || slot_of(tensor) == nullptr;
    });
  }

  // The index of the call's device, if all tensors are there but for numbers that the kernel takes.
  [[gnu::always_inline]] std::optional<int32_t> index_of_all(const DeviceSlot& slot) const {
    const oy_tensor* first = nullptr;
    const bool agree = all_tensors([&](size_t argument, const oy_tensor* tensor) {
      if (slot_of(tensor) != &slot) {
        return stays_on_host(tensor) && !table_.definition->writes(argument);
      }
      if (first == nullptr) first = tensor;
      return tensor->device.index == first->device.index;
    });
    if (!agree) return std::nullopt;
    if (first != nullptr && !table_.takes_a_device) return first->device.index;
    const int32_t index = device_of_call(table_, bit(slot.slot), arguments_).index;
    return first == nullptr || first->device.index == index ? std::optional(index) : std::nullopt;
  }

  const Table& table_;
  const oy_value* arguments_;
  Seen seen_;
  const Kernel& kernel_;
};

}  // namespace

oy_error* enter_flexibly(const Table& table, const oy_value* arguments, ThreadState& thread,
                         oy_value* results, Steering steering) {
  Seen seen{steering.added};
  if (!see_all(table, arguments, seen)) return enter_any(table, arguments, results, steering);
  seen.traits &= steering.kept;
  const Traits traits = seen.traits;
  if (table.definition->writes_arguments) {
    oy_error* refusal = guarded([&] { prepare_writes(table, arguments, traits, steering.kept); });
    if (refusal != nullptr) return refusal;
  }

  const Kernel& kernel = first_candidate(table, traits & table.stops);
  const Way way = WayFinder(table, arguments, seen, kernel).find(thread);
  if (way == Way::General) return offer(table, arguments, results, traits, 0);

  const Traits keys = traits & (table.stops | kBackendKeys);
  oy_error* outcome = nullptr;
  if (way == Way::OnLane) {
    const RunningDevice running(thread, table, thread.lane.key);
    outcome = run_and_conclude(table, kernel, keys, arguments, results, thread.lane.native_stream);
  } else {
    outcome = run_and_conclude(table, kernel, keys, arguments, results, nullptr);
  }
  return outcome == &declined ? offer(table, arguments, results, traits, 1) : outcome;
}

// Not inlined, so that the specialised entrances can jump to it.
[[gnu::noinline]] oy_error* enter_flexibly_and_end(const Table& table, const oy_value* arguments,
                                                   ThreadState& thread, oy_value* results) {
  oy_error* outcome = enter_flexibly(table, arguments, thread, results, steering_of(thread, table));
  thread.end_call();
  return outcome;
}

}  // namespace opyard::core
