#include "core/autograd/fingerprint.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "core/device/memory.hpp"
#include "core/tensor/tensor.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core {
namespace {

struct Repeat {
  size_t count;
  size_t step;  // in bytes
};

// The last of `repeats` is the outermost.
void add_runs(size_t& hash, const char* first, size_t run, std::span<const Repeat> repeats) {
  if (repeats.empty()) {
    boost::hash_combine(hash, std::hash<std::string_view>()({first, run}));
    return;
  }
  for (size_t i = 0; i < repeats.back().count; ++i) {
    add_runs(hash, first + (i * repeats.back().step), run, repeats.first(repeats.size() - 1));
  }
}

// In the order of memory, whatever the order of the dimensions.
uint64_t hash_elements(const oy_tensor& tensor, const void* first) {
  const size_t item = element_size(from_c(tensor.dtype));
  std::vector<Repeat> repeats;
  for (int32_t i = 0; i < tensor.ndim; ++i) {
    if (tensor.sizes[i] == 1 || tensor.strides[i] == 0) continue;
    repeats.push_back({static_cast<size_t>(tensor.sizes[i]), tensor.strides[i] * item});
  }
  std::ranges::sort(repeats, {}, &Repeat::step);
  size_t run = item;
  std::span<const Repeat> outer = repeats;
  for (; !outer.empty() && outer[0].step == run; outer = outer.subspan(1)) run *= outer[0].count;

  size_t hash = 0;
  add_runs(hash, static_cast<const char*>(first), run, outer);
  return hash;
}

}  // namespace

uint64_t fingerprint(const oy_tensor* tensor, Hashing hashing) {
  if (tensor->fake_mode != nullptr || tensor->layout != nullptr || tensor->numel == 0) return 0;
  const Storage& storage = TensorObject::from(tensor).shared_storage();
  if (tensor->device.type == OY_DEVICE_CPU) return hash_elements(*tensor, tensor->data);
  // Without a lease it is on meta, or its device has no driver.
  if (hashing == Hashing::OnCpu || storage.lease == nullptr) return 0;
  const bool is_by_hand =
      storage.is_lent || (!storage.lease->is_from_kernel && storage.version.value() == 0);
  if (!is_by_hand && hashing == Hashing::WhereFilledByHand) return 0;
  const Tensor span = view_span(tensor);
  const Tensor copy = allocate_bytes(span.numel(), to_c(Device::cpu()), nullptr);
  copy_bytes(copy.get(), span.get());
  return hash_elements(*tensor, copy.data());
}

uint64_t fingerprint(std::span<const oy_value> values) {
  size_t hash = 0;
  for (const oy_value& value : values) {
    for_each_tensor(
        value, [&](const oy_tensor* tensor) { boost::hash_combine(hash, fingerprint(tensor)); });
  }
  return hash;
}

}  // namespace opyard::core
