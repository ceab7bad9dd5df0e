#include "tests/core/device/lazy_device.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace opyard::test {
namespace {

LazyDevice& device_at(void* self) { return *static_cast<LazyDevice*>(self); }

int64_t tiles_for(int64_t size) { return (size + 1) / 2; }

// In tiles of 2 x 2.
int64_t tiled_index(int64_t row, int64_t column, int64_t columns) {
  return ((row / 2 * tiles_for(columns) + column / 2) * 4) + (row % 2 * 2) + (column % 2);
}

}  // namespace

void LazyDevice::add_driver_to(const Library& library, const std::string& type) {
  host_ = library.host();
  library.add_device_type(type, driver());
}

void LazyDevice::add_to(const Library& library, const std::string& type) {
  tiles_ = {sizeof tiles_, "tiles", library.get(), this,
            [](void* self, const oy_tensor* tiled, oy_tensor* strided, void* stream) -> oy_error* {
              device_at(self).untile(Tensor::share(const_cast<oy_tensor*>(tiled)),
                                     Tensor::share(strided), stream);
              return nullptr;
            }};
  add_driver_to(library, type);
  library.cpu_fallback(type);
  library.impl("aten::relu", type,
               [this](const Call& call, const Tensor& self) { return relu(call, self); },
               {.dtypes = {DType::Float32}, .flags = OY_KERNEL_OWN_LAYOUTS});
}

oy_device_driver LazyDevice::driver() {
  return {
      .self = this,
      .flags = has_addresses ? 0 : uint32_t{OY_DRIVER_OPAQUE_BLOCKS},
      .allocate = [](void* self, int32_t, size_t bytes,
                     void** block) { return device_at(self).allocate(bytes, block); },
      .release =
          [](void* self, int32_t, void* block) {
            const std::lock_guard lock(device_at(self).mutex_);
            device_at(self).blocks_.erase(block);
          },
      .copy = [](void* self, const oy_copy* request) -> oy_error* {
        device_at(self).copy(*request);
        return nullptr;
      },
      .start = [](void* self, int32_t* count) -> oy_error* {
        LazyDevice& device = device_at(self);
        ++device.starts;
        *count = device.device_count;
        if (device.start_failure.empty()) return nullptr;
        return device.host_->error_new(OY_NOT_FOUND, device.start_failure.c_str());
      },
      .describe = [](void* self, int32_t index, oy_device_info* info) -> oy_error* {
        std::snprintf(info->name, sizeof info->name, "Sloth %d", index);
        info->memory_bytes = device_at(self).capacity;
        return nullptr;
      },
      .destroy = [](void* self) { ++device_at(self).destroyed; },
      .synchronize = [](void* self, int32_t, void* stream) -> oy_error* {
        const std::lock_guard lock(device_at(self).mutex_);
        auto* queue = static_cast<Queue*>(stream);
        device_at(self).run_until({queue, queue->finished + queue->work.size()});
        const std::string error = std::exchange(queue->error, "");
        if (error.empty()) return nullptr;
        return device_at(self).host_->error_new(OY_KERNEL_FAILED, error.c_str());
      },
      .stream_new = [](void* self, int32_t, void** stream) -> oy_error* {
        const std::lock_guard lock(device_at(self).mutex_);
        *stream = &device_at(self).queues_.emplace_back();
        return nullptr;
      },
      .stream_free = [](void*, int32_t, void*) {},
      .event_record = [](void* self, int32_t, void* stream, void** event) -> oy_error* {
        const std::lock_guard lock(device_at(self).mutex_);
        auto* queue = static_cast<Queue*>(stream);
        *event = new Mark{queue, queue->finished + queue->work.size()};
        return nullptr;
      },
      .event_is_done =
          [](void* self, int32_t, void* event) {
            const std::lock_guard lock(device_at(self).mutex_);
            const Mark& mark = *static_cast<Mark*>(event);
            return mark.queue->finished >= mark.position ? 1 : 0;
          },
      .stream_wait = [](void* self, int32_t, void* stream, void* event) -> oy_error* {
        device_at(self).enqueue(
            stream, [self, mark = *static_cast<Mark*>(event)] { device_at(self).run_until(mark); });
        return nullptr;
      },
      .event_free = [](void*, int32_t, void* event) { delete static_cast<Mark*>(event); },
  };
}

oy_error* LazyDevice::allocate(size_t bytes, void** block) {
  const std::lock_guard lock(mutex_);
  size_t used = 0;
  for (const auto& [handle, memory] : blocks_) used += memory.size();
  if (bytes > capacity - used) return host_->error_new(OY_OUT_OF_MEMORY, "the sloth is full");
  std::vector<char> memory(bytes, '\xff');
  *block = has_addresses ? memory.data() : &handles_.emplace_back();
  blocks_[*block] = std::move(memory);
  return nullptr;
}

void LazyDevice::copy(const oy_copy& request) {
  enqueue(request.stream, [this, request] {
    char* to =
        request.kind == OY_COPY_TO_HOST ? static_cast<char*>(request.to) : address(request.to);
    const char* from = request.kind == OY_COPY_TO_DEVICE ? static_cast<const char*>(request.from)
                                                         : address(request.from);
    std::memcpy(to + request.to_offset, from + request.from_offset, request.bytes);
  });
}

void LazyDevice::enqueue(void* stream, std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  static_cast<Queue*>(stream)->work.push_back(std::move(work));
}

void LazyDevice::run_until(Mark mark) {
  Queue& queue = *mark.queue;
  for (; queue.finished < mark.position; ++queue.finished, queue.work.pop_front()) {
    try {
      queue.work.front()();
    } catch (const std::exception& error) {
      queue.error = error.what();
    }
  }
}

size_t LazyDevice::pending_work() const {
  size_t count = 0;
  for (const Queue& queue : queues_) count += queue.work.size();
  return count;
}

std::function<float*()> LazyDevice::locate(const Tensor& tensor) {
  return [this, block = tensor.get()->storage->base, offset = tensor.storage_offset()] {
    return static_cast<float*>(has_addresses ? block : address(block)) + offset;
  };
}

OrDecline<Tensor> LazyDevice::relu(const Call& call, const Tensor& self) {
  if (self.dim() != 2 || self.numel() == 0) return decline;
  const int64_t rows = self.size(0);
  const int64_t columns = self.size(1);
  oy_tensor_spec spec = Tensor::describe(self.sizes(), DType::Float32);
  spec.device = to_c(self.device());
  spec.runtime = call.runtime().get();
  spec.layout = &tiles_;
  spec.layout_bytes = tiles_for(rows) * tiles_for(columns) * 4 * sizeof(float);
  Tensor result = Tensor::create(call.host(), spec);
  enqueue(call.stream(), [=, in = locate(self), out = locate(result), down = self.stride(0),
                          across = self.stride(1), is_tiled = self.get()->layout != nullptr] {
    for (int64_t i = 0; i < rows * columns; ++i) {
      const int64_t tiled = tiled_index(i / columns, i % columns, columns);
      const int64_t strided = (i / columns * down) + (i % columns * across);
      out()[tiled] = std::max(in()[is_tiled ? tiled : strided], 0.0F);
    }
  });
  return result;
}

void LazyDevice::untile(const Tensor& tiled, const Tensor& strided, void* stream) {
  ++conversions;
  enqueue(stream, [in = locate(tiled), out = locate(strided), count = tiled.numel(),
                   columns = tiled.size(1)] {
    for (int64_t i = 0; i < count; ++i)
      out()[i] = in()[tiled_index(i / columns, i % columns, columns)];
  });
}

}  // namespace opyard::test
