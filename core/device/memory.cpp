#include "core/device/memory.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/device/backend.hpp"
#include "core/device/capture.hpp"
#include "core/device/failures.hpp"
#include "core/device/lanes.hpp"
#include "core/device/planned_memory.hpp"
#include "core/registry/library.hpp"
#include "core/registry/running_device.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/abi.hpp"
#include "core/tensor/fake_shape.hpp"
#include "core/tensor/fake_tensor.hpp"
#include "core/tensor/geometry.hpp"

namespace opyard::core {
namespace {

// Its owner may free the memory as soon as it hears that the tensor is gone.
class ForeignBlock : public Lease {
 public:
  ForeignBlock(DeviceContext& device, void* base) : all_(device.streams) {
    offset = device.allocator.offset_in_block(base);  // the owner may have had it from a tensor
    block = static_cast<char*>(base) - offset;
    is_shared = true;
    known_failures = all_.failure_count();
  }
  ~ForeignBlock() override { all_.drain(streams); }

 private:
  Streams& all_;
};

bool has_geometry(const oy_tensor* tensor, const oy_tensor_spec& wanted) {
  const oy_tensor_spec own = shape_spec(tensor);
  const auto same = [&](const int64_t* a, const int64_t* b) {
    return std::equal(a, a + own.ndim, b);
  };
  return own.ndim == wanted.ndim && own.storage_offset == wanted.storage_offset &&
         same(own.sizes, wanted.sizes) &&
         (wanted.strides != nullptr ? same(own.strides, wanted.strides)
                                    : (tensor->flags & OY_TENSOR_CONTIGUOUS) != 0);
}

// A storage cannot grow, so the tensor would move, and leave behind all who share its memory.
void require_movable(const oy_tensor* tensor, size_t needed) {
  const Storage& storage = TensorObject::from(tensor).shared_storage();
  if (storage.bytes == 0 || tensor->device.type == OY_DEVICE_META) return;
  if (!storage.is_lent && is_alone_on_storage(tensor)) return;
  fail(OY_INVALID_ARGUMENT,
       "cannot resize a tensor to reach {} bytes: its storage has {}, and cannot grow because {}. "
       "Pass a tensor of the result's shape, or a new one.",
       needed, storage.bytes,
       storage.is_lent ? "it is an array's or other borrowed memory" : "views or arrays share it");
}

// `make` gets the memory, and gives the tensor that has it.
template <class Make>
oy_tensor* with_new_memory(size_t bytes, std::shared_ptr<const DeviceSlot>&& slot, int32_t index,
                           DeviceContext& device, const Make& make) {
  const bool is_opaque = device.driver.has_opaque_blocks();
  if (bytes == 0) return make(DeviceMemory{std::move(slot), nullptr, is_opaque});

  const Lane& lane = Runtime::from(slot->runtime.get()).this_thread().lane;
  const bool is_on_lane = lane.leads_to(slot.get(), index);
  const oy_stream& stream = is_on_lane ? *lane.stream : current_stream(*slot, device);
  Arena::Grant grant;
  Lease::Held lease;
  if (DeviceGraph* graph = is_on_lane ? nullptr : DeviceGraph::in_capture()) [[unlikely]] {
    lease = graph->allocate_on(device, bytes);
  } else if (Arena* arena = Arena::serving(&stream)) {
    grant = arena->grant(bytes);
    if (grant.block != nullptr) lease = lease_in_arena(grant, stream);
  }
  if (lease == nullptr) lease = device.allocator.allocate(bytes, stream.number);
  // Getting the memory may have closed the lane.
  const bool is_still_on_lane = is_on_lane && lane.leads_to(slot.get(), index);
  lease->known_failures.store(is_still_on_lane ? lane.known_failures : note_work(*slot, stream),
                              std::memory_order_relaxed);
  const bool is_from_kernel = RunningDevice::find(slot->runtime.get(), slot->type) != nullptr;
  lease->is_from_kernel = is_from_kernel;
  oy_tensor* tensor = make(DeviceMemory{std::move(slot), std::move(lease), is_opaque});
  grant.give_to(tensor);
  // The next call will use a result. What is made elsewhere may be a weight for another thread.
  if (is_still_on_lane && is_from_kernel) admit_to_lane(lane, tensor);
  return tensor;
}

}  // namespace

oy_tensor* new_device_tensor(const oy_tensor_spec& spec, std::shared_ptr<const DeviceSlot> slot) {
  DeviceContext& device = backend_of(*slot).device(spec.device.index);
  const Geometry geometry = measure(spec);
  return with_new_memory(
      geometry.reach, std::move(slot), spec.device.index, device,
      [&](DeviceMemory&& memory) { return new_leased_tensor(spec, geometry, std::move(memory)); });
}

void allocate_for_shape(oy_tensor* shape, oy_device device,
                        const std::shared_ptr<const DeviceSlot>& slot) {
  DeviceContext& context = backend_of(*slot).device(device.index);
  with_new_memory(shape->storage->bytes, std::shared_ptr(slot), device.index, context,
                  [&](DeviceMemory&& memory) {
                    lease_to(shape, device, std::move(memory));
                    return shape;
                  });
}

Tensor allocate_tensor(const oy_tensor_spec& spec, const std::shared_ptr<const DeviceSlot>& slot) {
  if (spec.fake_mode != nullptr) return new_fake_tensor(spec, spec.fake_mode);
  std::shared_ptr<const void> layout_owner;
  if (spec.layout != nullptr) {
    const oy_layout layout = read_struct(spec.layout, "oy_layout");
    required(layout.to_strided, "oy_layout.to_strided");
    layout_owner = Library::from(required(layout.owner, "oy_layout.owner")).shared_owner();
  }
  oy_tensor* tensor = slot != nullptr ? new_device_tensor(spec, slot) : new_tensor(spec);
  TensorObject::from(tensor).shared_storage().owner = std::move(layout_owner);
  return Tensor::adopt(tensor);
}

Tensor wrap_memory(const oy_tensor_spec& spec, const oy_memory& memory,
                   const std::shared_ptr<const DeviceSlot>& slot) {
  if (spec.layout != nullptr) fail(OY_INVALID_ARGUMENT, "only tensor_new() takes a layout.");
  DeviceMemory where{slot};
  if (slot != nullptr && slot->backend != nullptr) {
    where.lease.reset(new ForeignBlock(slot->backend->device(spec.device.index), memory.base));
    where.opaque = slot->backend->has_opaque_blocks();
  }
  if (memory.bytes > 0 && !where.opaque) required(memory.base, "oy_memory.base");
  oy_tensor* tensor = wrap_tensor(spec, memory, std::move(where));
  Storage& storage = TensorObject::from(tensor).shared_storage();
  storage.is_lent = true;
  if (memory.owner != nullptr) storage.owner = Library::from(memory.owner).shared_owner();
  return Tensor::adopt(tensor);
}

Tensor allocate_bytes(size_t count, oy_device device,
                      const std::shared_ptr<const DeviceSlot>& slot) {
  const std::array sizes = {static_cast<int64_t>(count)};
  oy_tensor_spec spec = Tensor::describe(sizes, DType::UInt8);
  spec.device = device;
  return allocate_tensor(spec, slot);
}

Tensor view_bytes(const oy_tensor* tensor, size_t first, size_t count) {
  const std::array sizes = {static_cast<int64_t>(count)};
  oy_tensor_spec spec = Tensor::describe(sizes, DType::UInt8);
  spec.storage_offset = static_cast<int64_t>(first);
  return Tensor::adopt(view_tensor(tensor, spec));
}

Tensor view_span(const oy_tensor* tensor) {
  const size_t first = tensor->storage_offset * element_size(from_c(tensor->dtype));
  return view_bytes(tensor, first, measure(spec_of(tensor)).reach - first);
}

oy_tensor_spec spec_of(const oy_tensor* tensor) {
  oy_tensor_spec spec = shape_spec(tensor);
  spec.device = tensor->device;
  spec.flags |= tensor->flags & OY_TENSOR_WRAPPED_NUMBER;
  spec.runtime = tensor->runtime;
  spec.fake_mode = tensor->fake_mode;
  return spec;
}

Tensor copy_storage(const oy_tensor* tensor, oy_device device,
                    const std::shared_ptr<const DeviceSlot>& slot) {
  const size_t bytes = tensor->storage->bytes;
  Tensor copy = allocate_bytes(bytes, device, slot);
  if (device.type != OY_DEVICE_META) copy_bytes(copy.get(), view_bytes(tensor, 0, bytes).get());
  return copy;
}

void resize_tensor(oy_tensor* tensor, oy_tensor_spec spec) {
  if ((tensor->flags & OY_TENSOR_READ_ONLY) != 0) {
    fail(OY_INVALID_ARGUMENT, "cannot resize a read-only tensor.");
  }
  if (spec.ndim > 0) required(spec.sizes, "oy_tensor_spec.sizes");
  if ((tensor->flags & OY_TENSOR_REQUIRES_GRAD) != 0 && !has_geometry(tensor, spec)) {
    fail(OY_GRADIENT_FAILED, "cannot resize a tensor that requires grad. Pass another as out=.");
  }
  spec.dtype = tensor->dtype;
  spec.layout = nullptr;
  spec.fake_mode = nullptr;
  if (tensor->fake_mode != nullptr) {
    resize_fake_tensor(tensor, spec);
    return;
  }
  require_real(spec, "resize a real tensor");
  const size_t needed = measure(spec).reach;
  const Storage& storage = TensorObject::from(tensor).shared_storage();
  if (needed > storage.bytes) require_movable(tensor, needed);
  Tensor room = view_bytes(tensor, 0, storage.bytes);
  if (needed > storage.bytes) {
    const Tensor old = std::exchange(room, allocate_bytes(needed, tensor->device, storage.device));
    if (tensor->device.type != OY_DEVICE_META) {
      copy_bytes(view_bytes(room.get(), 0, storage.bytes).get(), old.get());
    }
  }
  become(tensor, view_tensor(room.get(), spec));
}

Tensor to_strided(const oy_tensor* tensor) {
  const auto& slot = TensorObject::from(tensor).shared_storage().device;
  oy_tensor_spec spec = spec_of(tensor);
  spec.strides = nullptr;
  Tensor strided = allocate_tensor(spec, slot);
  if (tensor->numel == 0 || tensor->device.type == OY_DEVICE_META) return strided;
  if (DeviceGraph* graph = DeviceGraph::in_capture()) graph->refuse("it converts a layout");
  void* native = nullptr;
  if (slot != nullptr) {
    const oy_stream& stream = current_stream(*slot, slot->backend->device(tensor->device.index));
    note_use(tensor, stream);
    note_work(*slot, stream);
    native = stream.native;
  }
  const oy_layout& layout = *tensor->layout;
  oy_error* error = layout.to_strided(layout.self, tensor, strided.get(), native);
  if (error != nullptr) {
    add_context(
        error,
        fmt::format("while converting from the layout \"{}\"", text_or_empty(layout.name)).c_str());
  }
  check(error);
  return strided;
}

void note_use(const oy_tensor* tensor, const oy_stream& stream) {
  Lease* lease = TensorObject::from(tensor).shared_storage().lease.get();
  if (lease == nullptr) return;
  // Read first: weights are used by many threads, and nearly always marked already.
  if ((lease->streams.load(std::memory_order_relaxed) & only(stream)) == 0) {
    lease->streams.fetch_or(only(stream), std::memory_order_relaxed);
  }
  if (lease->thread != std::this_thread::get_id() &&
      !lease->is_shared.load(std::memory_order_acquire)) {
    const std::lock_guard lock(lease->rewriting_gaps);
    lease->is_shared = true;
  }
}

}  // namespace opyard::core
