#include "common/overlap.hpp"

#include "common/strides.hpp"

namespace opyard::common {
bool spans_meet(const Tensor& a, const Tensor& b) {
  const auto begin = [](const Tensor& tensor) {
    return reinterpret_cast<uintptr_t>(tensor.data());
  };
  const auto end = [&](const Tensor& tensor) {
    int64_t last = 0;
    for (size_t dim = 0; dim < tensor.sizes().size(); ++dim) {
      last += (tensor.sizes()[dim] - 1) * tensor.strides()[dim];
    }
    return begin(tensor) + (last + 1) * element_size(tensor.dtype());
  };
  return begin(a) < end(b) && begin(b) < end(a);
}

bool are_same_elements(const Tensor& to, const Tensor& from) {
  if (to.data() != from.data() || to.dtype() != from.dtype() || to.dim() < from.dim()) return false;
  const auto strides = broadcast_strides(from.sizes(), from.strides(), to.sizes());
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    if (to.sizes()[dim] > 1 && to.strides()[dim] != strides[dim]) return false;
  }
  return true;
}

}  // namespace opyard::common
