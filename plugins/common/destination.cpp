#include "common/destination.hpp"

#include <algorithm>
#include <utility>

#include "common/strides.hpp"

namespace opyard::common {
namespace {

bool overlaps(const Tensor& destination, const oy_value& argument, bool may_be_same) {
  if (argument.tag == OY_TAG_LIST) {
    return std::any_of(argument.as_list, argument.as_list + argument.count,
                       [&](const oy_value& item) { return overlaps(destination, item, false); });
  }
  if (argument.tag != OY_TAG_TENSOR) return false;
  const Tensor input = Tensor::share(argument.as_tensor);
  if (input.numel() == 0 || !spans_meet(destination, input)) return false;
  return !may_be_same || !are_same_elements(destination, input);
}

}  // namespace

Tensor take_offer(const Offer** slot, const Call& call, const Wanted& wanted) {
  // A kernel with several results must not get it twice.
  const Offer* offer = std::exchange(*slot, nullptr);
  Tensor destination = Tensor::share(offer->destination);
  if (destination.device() != wanted.device || destination.dtype() != wanted.dtype ||
      !same(destination.sizes(), wanted.sizes) || destination.numel() == 0) {
    return {};
  }
  const bool may_be_same = wanted.is_pointwise && offer->may_overwrite_inputs;
  for (const oy_value& argument : call.arguments()) {
    if (overlaps(destination, argument, may_be_same)) return {};
  }
  return destination;
}

bool has_strides(const Tensor& tensor, IntList strides) {
  if (strides.empty()) return tensor.is_contiguous();
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    if (tensor.sizes()[dim] > 1 && tensor.strides()[dim] != strides[dim]) return false;
  }
  return true;
}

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
  return has_strides(to, broadcast_strides(from.sizes(), from.strides(), to.sizes()));
}

}  // namespace opyard::common
