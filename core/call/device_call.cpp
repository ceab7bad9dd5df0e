#include "core/call/device_call.hpp"

#include <fmt/core.h>

#include <atomic>
#include <mutex>
#include <utility>

#include "core/call/host_scalars.hpp"
#include "core/device/backend.hpp"
#include "core/device/capture.hpp"
#include "core/device/failures.hpp"
#include "core/device/memory.hpp"
#include "core/registry/accepted_dtypes.hpp"
#include "core/registry/hooks.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/support/forks.hpp"
#include "core/support/text.hpp"

namespace opyard::core {
namespace {

// Another device's stream knows nothing of the work that is enqueued for this tensor.
void finish_work_on(const oy_tensor* tensor) {
  const DeviceSlot* slot = TensorObject::from(tensor).shared_storage().device.get();
  if (slot == nullptr || slot->backend == nullptr) return;
  DeviceContext& device = slot->backend->device(tensor->device.index);
  wait_for(*slot, device.streams, only(current_stream(*slot, device)),
           TensorObject::from(tensor).shared_storage().lease.get());
}

// Threads that only read a tensor may share it, and yet a view converts it for all of them.
constinit Mutex layout_changes;

bool has_own_layout(const oy_tensor* tensor) {
  const bool has_one = (TensorObject::from(tensor).traits & kOwnLayout) != 0;
  std::atomic_thread_fence(std::memory_order_acquire);
  return has_one;
}

// The tensor as it is now, whatever another thread makes of it later.
Tensor hold_layout(oy_tensor* tensor) {
  const std::lock_guard lock(layout_changes);
  return tensor->layout != nullptr ? Tensor::adopt(second_handle(tensor)) : Tensor::share(tensor);
}

// Another thread may have been first, and may have views of its copy already.
void make_strided(oy_tensor* tensor, Tensor strided) {
  const std::lock_guard lock(layout_changes);
  if (tensor->layout != nullptr) become(tensor, strided.release());
}

}  // namespace

oy_device device_of_call(const Table& table, Traits key, const oy_value* arguments) {
  oy_device device{key == bit(kMetaSlot) ? OY_DEVICE_META : OY_DEVICE_CPU, 0};
  for (const auto& added : table.layout->devices) {
    if (key == bit(added->slot)) device.type = added->type;
  }
  if (table.argument_count > 0 && arguments->tag == OY_TAG_TENSOR &&
      arguments->as_tensor->device.type == device.type) {
    return arguments->as_tensor->device;
  }
  bool found = false;
  const auto note = [&](oy_device seen) {
    if (!found && seen.type == device.type) device = seen;
    found |= seen.type == device.type;
  };
  for (const oy_value& argument : std::span(arguments, table.argument_count)) {
    if (argument.tag == OY_TAG_DEVICE) note(argument.as_device);
    for_each_tensor(argument, [&](const oy_tensor* tensor) { note(tensor->device); });
  }
  return device;
}

bool takes_mixed_devices(const Kernel& kernel) {
  return kernel.is_composite || (kernel.flags & OY_KERNEL_MIXED_DEVICES) != 0;
}

std::optional<std::string> describe_mixed_devices(const Table& table, oy_device of_call,
                                                  const oy_value* arguments) {
  const Device device = from_c(of_call);
  const std::vector<Parameter>& parameters = table.definition->schema.arguments;
  bool mixed = false;
  for (size_t i = 0; i < parameters.size(); ++i) {
    for_each_tensor(arguments[i], [&](const oy_tensor* tensor) {
      const bool mixes = is_host_scalar(tensor) && !parameters[i].is_written();
      mixed |= from_c(tensor->device) != device && !mixes;
    });
  }
  if (!mixed) return std::nullopt;

  std::vector<std::string> places;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const bool is_list = arguments[i].tag == OY_TAG_LIST;
    const auto items = is_list ? items_of(arguments[i]) : std::span(&arguments[i], 1);
    for (size_t j = 0; j < items.size(); ++j) {
      for_each_tensor(items[j], [&](const oy_tensor* tensor) {
        places.push_back(fmt::format("\"{}{}\" is on {}", parameters[i].name,
                                     is_list ? fmt::format("[{}]", j) : "",
                                     to_string(&kHost, from_c(tensor->device))));
      });
    }
  }
  return fmt::format(
      "cannot call {} on {}: {}.\n  Move them to one device with aten::to. Only a 0-dimensional "
      "cpu tensor that is not written mixes with others.",
      table.op->name, to_string(&kHost, device), list_in_words(places));
}

template <class Needs, class Make>
void DeviceCall::replace(size_t index, const Needs& needs, const Make& make) {
  bool any = false;
  for_each_tensor(arguments()[index], [&](const oy_tensor* tensor) { any |= needs(tensor); });
  if (!any) return;
  owned_.push_back(map_tensors(arguments()[index], [&](oy_tensor* tensor) {
    Tensor stand_in = needs(tensor) ? make(tensor) : Tensor::share(tensor);
    kHooks.inherit_history(table_.op, stand_in.get(), tensor);
    return stand_in.release();
  }));
  if (replaced_.empty()) replaced_.assign(given_, given_ + table_.argument_count);
  replaced_[index] = owned_.back().get();
}

void DeviceCall::convert_layouts(const Kernel& kernel) {
  const auto is_unreadable = [&](const Tensor& tensor) {
    return tensor.get()->layout != nullptr &&
           ((kernel.flags & OY_KERNEL_OWN_LAYOUTS) == 0 ||
            TensorObject::from(tensor.get()).shared_storage().owner != kernel.origin.owner);
  };
  // A write or a view must reach the tensor itself, so those come first and convert it for good.
  const std::vector<Parameter>& parameters = table_.definition->schema.arguments;
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].alias.empty()) continue;
    for_each_tensor(given_[i], [&](oy_tensor* tensor) {
      if (!has_own_layout(tensor)) return;
      Tensor held = hold_layout(tensor);
      if (!is_unreadable(held)) return;
      held = to_strided(held.get());  // lets go of the old memory, so that it can be freed
      make_strided(tensor, std::move(held));
    });
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].alias.empty()) continue;
    replace(i, has_own_layout, [&](oy_tensor* tensor) {
      Tensor held = hold_layout(tensor);
      return is_unreadable(held) ? to_strided(held.get()) : std::move(held);
    });
  }
}

DeviceCall::DeviceCall(const Table& table, const Kernel& kernel, Traits key,
                       const oy_value* arguments)
    : table_(table), given_(arguments) {
  DeviceGraph* const graph = DeviceGraph::in_capture();
  if (graph != nullptr) graph->admit(table, kernel);
  convert_layouts(kernel);
  if (kernel.only_calls() || (key & kDeviceKeys) == 0) return;
  const oy_device device = device_of_call(table, key, arguments);
  const std::shared_ptr<const DeviceSlot>& shared_slot = table.layout->find_device(device.type);
  const DeviceSlot& slot = *shared_slot;
  if (slot.backend == nullptr) return;
  if (const auto* outer = RunningDevice::find(slot.runtime.get(), slot.type);
      outer && *outer != shared_slot) {
    fail(OY_CONFLICT,
         "cannot call {} on {}: its plugin was opened anew while the calling kernel ran. Repeat "
         "the outer call with new tensors.",
         table.op->name, to_string(&kHost, from_c(device)));
  }

  DeviceContext& context = slot.backend->device(device.index);
  const oy_stream& stream = current_stream(slot, context);
  stream_ = graph != nullptr ? graph->stream_on(context) : stream.native;
  const bool moves_scalars =
      (kernel.flags & (OY_KERNEL_HOST_SCALARS | OY_KERNEL_MIXED_DEVICES)) == 0;
  for (size_t i = 0; i < table.argument_count; ++i) {
    const auto move = [&](oy_tensor* scalar) {
      const oy_value alone = oy_value_tensor(scalar);
      DTypeUse use = dtype_uses({&alone, 1}).front();
      use.argument = i;
      const std::optional<DType> dtype =
          AcceptedDTypes(kernel, &slot.dtypes)
              .passed_as(use, dtype_uses({given_, table.argument_count}));
      return move_scalar(table, scalar, dtype.value_or(use.dtype), device, shared_slot);
    };
    if (moves_scalars) replace(i, is_host_scalar, move);
    for_each_tensor(this->arguments()[i], [&](const oy_tensor* tensor) {
      if (from_c(tensor->device) == from_c(device)) {
        note_use(tensor, stream);
      } else if (!is_host_scalar(tensor) || table.definition->schema.arguments[i].is_written()) {
        if (graph != nullptr) graph->refuse("it copies between devices");
        finish_work_on(tensor);
        must_finish_ = &stream;
      }
    });
  }
  note_work(slot, stream);
  ThreadState& thread = Runtime::from(table.op->runtime).this_thread();
  if (thread.lane.slot != &slot) thread.lane.close();
  running_.emplace(thread, table, key);
}

DeviceCall::~DeviceCall() {
  running_.reset();
  if (must_finish_ != nullptr) must_finish_->all->drain(only(*must_finish_));
}

}  // namespace opyard::core
