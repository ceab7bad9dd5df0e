#include "core/abstract/twins.hpp"

#include "core/tensor/fake_shape.hpp"
#include "core/tensor/fake_tensor.hpp"

namespace opyard::core {

Tensor Twins::of(const oy_tensor* tensor, oy_device device) {
  Tensor& twin = tensors_[tensor];
  if (twin.defined()) return twin;
  oy_tensor_spec spec = shape_spec(tensor);
  spec.device = device;
  spec.flags |= tensor->flags & (OY_TENSOR_READ_ONLY | OY_TENSOR_WRAPPED_NUMBER);
  if (tensor->layout != nullptr) {
    spec.strides = nullptr;
    twin = new_fake_tensor(spec, mode_);
    return twin;
  }
  Tensor& storage = storages_[tensor->storage];
  if (!storage.defined()) storage = new_fake_storage(tensor, device, mode_);
  twin = view_with_symbols(storage.get(), spec);
  return twin;
}

}  // namespace opyard::core
