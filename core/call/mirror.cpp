#include "core/call/mirror.hpp"

#include <algorithm>
#include <vector>

#include "core/device/memory.hpp"
#include "core/tensor/geometry.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core {
namespace {

// A window starts at a multiple of every element size, so offsets shift by whole elements.
constexpr size_t kWindowAlignment = 64;

int64_t elements_in(size_t bytes, const oy_tensor* tensor) {
  return static_cast<int64_t>(bytes / element_size(from_c(tensor->dtype)));
}

size_t first_byte(const oy_tensor* tensor) {
  return tensor->storage_offset * element_size(from_c(tensor->dtype));
}

// Such an operator may reach beyond its arguments' elements, as as_strided_copy does.
bool speaks_of_storage(const Schema& schema) {
  const auto speaks_of_it = [](const std::string& name) {
    return name.find("storage") != std::string::npos ||
           name.find("as_strided") != std::string::npos;
  };
  return speaks_of_it(schema.name.base) ||
         std::any_of(schema.arguments.begin(), schema.arguments.end(),
                     [&](const Parameter& each) { return speaks_of_it(each.name); });
}

bool same_geometry(const oy_tensor* tensor, const oy_tensor_spec& spec) {
  return tensor->ndim == spec.ndim && tensor->storage_offset == spec.storage_offset &&
         std::equal(spec.sizes, spec.sizes + spec.ndim, tensor->sizes) &&
         std::equal(spec.strides, spec.strides + spec.ndim, tensor->strides);
}

}  // namespace

Mirror::Mirror(const Schema& schema, std::span<const oy_value> arguments) {
  std::vector<oy_tensor*> on_device;
  const bool sees_all = speaks_of_storage(schema);
  for (size_t i = 0; i < arguments.size(); ++i) {
    for_each_tensor(arguments[i], [&](oy_tensor* tensor) {
      if (is_on_host(tensor->device)) {
        already_on_cpu_.insert(tensor->storage);
        return;
      }
      // One that is written may be resized, and a view of one may lie anywhere in its storage.
      widen_window(tensor, sees_all || !schema.arguments[i].alias.empty());
      on_device.push_back(tensor);
    });
  }
  for (auto& [storage, window] : windows_) {
    const size_t bytes = window.end - window.first;
    window.on_cpu = allocate_bytes(bytes, to_c(Device::cpu()), nullptr);
    TensorObject::from(window.on_cpu.get()).shared_storage().hosts_views = 1;  // a twin may grow
    copy_bytes(window.on_cpu.get(), view_bytes(window.tensor, window.first, bytes).get());
  }
  for (oy_tensor* tensor : on_device) add_twin(tensor);
}

void Mirror::widen_window(const oy_tensor* tensor, bool whole) {
  const size_t size = tensor->storage->bytes;
  const size_t start = whole ? 0 : std::min(first_byte(tensor), size);
  const size_t first = start / kWindowAlignment * kWindowAlignment;
  const size_t end = whole ? size : std::max(measure(spec_of(tensor)).reach, first);
  const auto [entry, is_new] = windows_.try_emplace(tensor->storage);
  Window& window = entry->second;
  if (is_new) window = {tensor, Tensor(), first, end};
  window.first = std::min(window.first, first);
  window.end = std::max(window.end, end);
}

void Mirror::add_twin(oy_tensor* tensor) {
  const Window& window = windows_.at(tensor->storage);
  oy_tensor_spec spec = spec_of(tensor);
  spec.storage_offset -= elements_in(window.first, tensor);
  spec.flags = tensor->flags;
  twins_.try_emplace(tensor, Twin{Tensor::adopt(view_tensor(window.on_cpu.get(), spec)), &window});
}

Tensor Mirror::on_cpu(oy_tensor* argument) const {
  return is_on_host(argument->device) ? Tensor::share(argument) : twins_.at(argument).on_cpu;
}

void Mirror::write_back(oy_tensor* written) {
  const oy_tensor* result = twins_.at(written).on_cpu.get();
  const oy_tensor_spec spec = spec_of(result);
  if (!same_geometry(written, spec)) resize_tensor(written, spec);
  if (result->numel == 0) return;
  write_from_mirror(written, result);
}

Tensor Mirror::result_on(oy_device device, const std::shared_ptr<const DeviceSlot>& slot,
                         oy_tensor* result) {
  oy_tensor_spec spec = spec_of(result);
  for (const auto& [argument, twin] : twins_) {
    if (twin.on_cpu.get() == result) return Tensor::share(argument);
  }
  for (const auto& [argument, twin] : twins_) {
    if (twin.on_cpu.get()->storage != result->storage) continue;
    spec.storage_offset += elements_in(twin.window->first, result);
    return Tensor::adopt(view_tensor(argument, spec));
  }
  if (is_on_host(device) || already_on_cpu_.contains(result->storage)) return Tensor::share(result);

  const Tensor strided = result->layout != nullptr ? to_strided(result) : Tensor::share(result);
  const oy_storage& storage = *strided.get()->storage;
  // Results that share a storage on the CPU share one on the device.
  Tensor& moved = moved_[result->storage];
  if (!moved.defined()) {
    moved = allocate_bytes(storage.bytes, device, slot);
    copy_bytes(moved.get(), view_bytes(strided.get(), 0, storage.bytes).get());
  }
  return Tensor::adopt(view_tensor(moved.get(), spec_of(strided.get())));
}

}  // namespace opyard::core
