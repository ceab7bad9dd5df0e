// Makes a kernel's results, by running the operator's Meta kernel on twins of its arguments.
#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <optional>
#include <span>

#include "core/call/call.hpp"
#include "core/call/destination.hpp"
#include "core/call/device_call.hpp"
#include "core/call/frame.hpp"
#include "core/call/kernel_watch.hpp"
#include "core/device/allocation_hook.hpp"
#include "core/device/memory.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

constexpr oy_device kMetaDevice{OY_DEVICE_META, 0};

oy_tensor* make_for_kernel(const oy_tensor_spec& spec,
                           const std::shared_ptr<const DeviceSlot>& slot) {
  const auto hook = allocation_hook.load(std::memory_order_relaxed);
  return (hook != nullptr ? hook : allocate_tensor)(spec, slot).release();
}

bool has_allocation_hook() { return allocation_hook.load(std::memory_order_relaxed) != nullptr; }

oy_tensor* meta_twin_of(const oy_tensor* tensor) {
  if (tensor->fake_mode == nullptr && tensor->layout == nullptr && !has_allocation_hook()) {
    return new_meta_twin(tensor);
  }
  oy_tensor_spec spec = spec_of(tensor);
  spec.device = kMetaDevice;
  return make_for_kernel(spec, nullptr);
}

// Unset at first. It releases the values that it holds at the end, but not those that it borrows.
class HeldValues {
 public:
  [[gnu::always_inline]] explicit HeldValues(size_t count)
      : values_(count, boost::container::default_init) {
    for (oy_value& value : values_) value.tag = OY_TAG_UNSET;
  }
  HeldValues(const HeldValues&) = delete;
  HeldValues& operator=(const HeldValues&) = delete;
  ~HeldValues() {
    for (oy_value& value : values_) {
      if (value.tag == OY_TAG_TENSOR) {
        release_tensor(value.as_tensor);
      } else if (value.tag == OY_TAG_LIST || (holds_all && value.tag > OY_TAG_TENSOR)) {
        release_value(&value);
      }
    }
  }

  std::span<oy_value> all() { return {values_.data(), values_.size()}; }

  bool holds_all = true;  // else only tensors, and lists that may have some

 private:
  boost::container::small_vector<oy_value, 16> values_;
};

// The argument that a result such as `Tensor(a!)` stands for.
const oy_value& aliased_argument(const Schema& schema, const Parameter& result,
                                 const oy_value* arguments) {
  if (const auto index = written_argument(schema, result)) return arguments[*index];
  fail(OY_INVALID_ARGUMENT, "prepare_results() cannot make the view that {} returns.",
       to_string(schema.name));
}

bool has_shape_rule(const Table& table) {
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

void run_shape_rule(const Table& table, const oy_value* arguments, oy_value* results) {
  HeldValues twins(table.argument_count);
  twins.holds_all = false;
  const oy_value* argument = arguments;
  for (oy_value& twin : twins.all()) {
    if (argument->tag == OY_TAG_TENSOR) {
      twin = oy_value_tensor(meta_twin_of(argument->as_tensor));
    } else if (argument->tag == OY_TAG_LIST) {
      twin = map_tensors(*argument, meta_twin_of).release();
    } else {
      twin = argument->tag == OY_TAG_DEVICE ? oy_value_device(kMetaDevice) : *argument;
    }
    ++argument;
  }
  check(continue_at(table, bit(kMetaSlot), twins.all().data(), results));
}

bool lacks_a_dtype(const DeviceSlot* device, std::span<const oy_value> results) {
  if (device == nullptr || device->other_dtypes == 0) return false;
  bool lacks = false;
  for (const oy_value& result : results) {
    for_each_tensor(result, [&](const oy_tensor* tensor) {
      lacks |= (TensorObject::from(tensor).dtype_bit & device->other_dtypes) != 0 &&
               std::ranges::count(device->dtypes, from_c(tensor->dtype)) == 0;
    });
  }
  return lacks;
}

// With `flags`, the result may be the destination on offer. False if the kernel must decline.
bool prepare(const Frame& frame, const oy_value* arguments, std::optional<uint32_t> flags,
             oy_value* results) {
  const Table& table = frame.table;
  const oy_device device =
      device_of_call(table, next_stop(table, frame.keys & kBackendKeys).key, arguments);
  if (device.type == OY_DEVICE_META) {
    fail(OY_INVALID_ARGUMENT,
         "prepare_results() runs the Meta kernel of {}, so that kernel cannot use it. Nor "
         "can a composite, which is what a kernel without a key becomes: set oy_kernel.key.",
         frame.op->name);
  }
  if (!has_shape_rule(table)) return false;
  HeldValues held(table.result_count);
  const std::span<oy_value> made = held.all();
  run_shape_rule(table, arguments, made.data());
  const std::shared_ptr<const DeviceSlot>& slot = table.layout->find_device(device.type);
  if (lacks_a_dtype(slot.get(), made)) return false;

  const auto destination_for = [&](const oy_tensor* shape) -> oy_tensor* {
    if (!flags) return nullptr;
    oy_tensor_spec spec = spec_of(shape);
    spec.device = device;
    return take_destination(&frame, arguments, &spec, *flags);
  };
  const auto make_like = [&](const oy_tensor* shape) {
    oy_tensor_spec spec = spec_of(shape);
    spec.device = device;
    spec.storage_offset = 0;
    return make_for_kernel(spec, slot);
  };
  const auto allocate = [&](const oy_tensor* shape) {
    oy_tensor* destination = destination_for(shape);
    return destination != nullptr ? destination : make_like(shape);
  };
  const Schema& schema = table.definition->schema;
  for (size_t i = 0; i < made.size(); ++i) {
    const Parameter& result = schema.results[i];
    if (result.alias.empty() && made[i].tag == OY_TAG_TENSOR) {
      oy_tensor*& tensor = made[i].as_tensor;
      if (oy_tensor* destination = destination_for(tensor)) {
        release_tensor(std::exchange(tensor, destination));
      } else if (slot != nullptr && is_bare_shape(tensor) && !has_allocation_hook()) {
        allocate_for_shape(tensor, device, slot);
      } else {
        release_tensor(std::exchange(tensor, make_like(tensor)));
      }
      continue;
    }
    Value real = result.alias.empty() ? map_tensors(made[i], allocate)
                                      : Value::copy_of(aliased_argument(schema, result, arguments));
    release_value(&made[i]);
    made[i] = real.release();
  }
  for (size_t i = 0; i < made.size(); ++i) {
    if (schema.results[i].alias.empty()) for_each_tensor(made[i], note_new_tensor);
  }
  for (size_t i = 0; i < made.size(); ++i) {
    copy_value(results[i], made[i]);
    made[i].tag = OY_TAG_UNSET;
  }
  return true;
}

oy_error* prepare_or_decline(const oy_call* call, const oy_value* arguments,
                             std::optional<uint32_t> flags, oy_value* results) {
  bool declines = false;
  oy_error* error =
      guarded([&] { declines = !prepare(Frame::from(call), arguments, flags, results); });
  return declines ? &declined : error;
}

}  // namespace

oy_error* prepare_results(const oy_call* call, const oy_value* arguments, oy_value* results) {
  return prepare_or_decline(call, arguments, std::nullopt, results);
}

oy_error* prepare_results_into(const oy_call* call, const oy_value* arguments, uint32_t flags,
                               oy_value* results) {
  return prepare_or_decline(call, arguments, flags, results);
}

}  // namespace opyard::core
