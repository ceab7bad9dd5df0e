#include "core/graph/weights.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "core/device/memory.hpp"
#include "core/host/look_up.hpp"

namespace opyard::core::graph {

std::vector<Weight> place_weights(std::span<const Weight> weights, Runtime& runtime, Device device,
                                  Access access) {
  std::vector<Weight> placed(weights.begin(), weights.end());
  if (device == Device::cpu() && access == Access::ReadOnly) return placed;
  const auto slot = find_device(&runtime, to_c(device));
  std::map<const oy_storage*, Tensor> copies;
  for (Weight& weight : placed) {
    const oy_tensor* original = weight.tensor.get();
    Tensor& copy = copies[original->storage];
    if (!copy.defined()) {
      copy = copy_storage(original, to_c(device), slot);
      if (weight.is_mapped) drop_pages(*original->storage);
    }
    oy_tensor_spec spec = spec_of(original);
    spec.flags = access == Access::ReadOnly ? OY_TENSOR_READ_ONLY : 0;
    weight.tensor = Tensor::adopt(view_tensor(copy.get(), spec));
    weight.is_mapped = false;
  }
  return placed;
}

void drop_pages(const oy_storage& mapped) {
  const size_t before = reinterpret_cast<uintptr_t>(mapped.base) % getpagesize();
  madvise(static_cast<char*>(mapped.base) - before, mapped.bytes + before, MADV_DONTNEED);
}

}  // namespace opyard::core::graph
