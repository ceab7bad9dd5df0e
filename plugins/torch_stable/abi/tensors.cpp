// The functions that read a tensor, and that manage its handles.
#include "torch_stable/abi/tensors.hpp"

#include <opyard/autograd.h>

#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "common/fail.hpp"
#include "torch_stable/abi/functions.hpp"
#include "torch_stable/calls/enums.hpp"

namespace opyard::torch_stable {
namespace {

// In PyTorch, an undefined tensor has the shape [0].
IntList sizes_in(TensorHandle handle) {
  static constexpr int64_t kNothing = 0;
  return handle != nullptr && !handle->defined() ? IntList(&kNothing, 1)
                                                 : tensor_in(handle).sizes();
}

// PyTorch would hand out any address, and the kernel would crash on it.
void* data_of(const Tensor& tensor) {
  const Device device = tensor.device();
  if (device.type == OY_DEVICE_CPU && !tensor.is_fake()) return tensor.data();
  // The audit rehearses a program on a GPU that has no memory.
  const bool has_address = tensor.data() != nullptr || tensor.numel() == 0;
  if (tensor.is_fake() || device.type == OY_DEVICE_META ||
      (device.type == OY_DEVICE_CUDA && !has_address)) {
    common::fail(OY_DATA_DEPENDENT,
                 "the kernel reads the elements of a tensor that has only a shape. To work out "
                 "its shapes, give the operator a Meta kernel.");
  }
  Scope::with([&](Scope& scope) {
    if (device.type == OY_DEVICE_CUDA) {
      scope.use_gpu(device.index);
    } else if (!scope.facts().is_for_a_backend || !has_address) {
      scope.wants_host_memory = true;
      common::fail(OY_NOT_IMPLEMENTED,
                   "the kernel reads the elements of a tensor on {}, and cannot address them. "
                   "Move the arguments to cpu.",
                   to_string(&host(), device));
    }
  });
  return tensor.data();
}

void add_handles(Functions& functions) {
  functions.add("aoti_torch_new_uninitialized_tensor",
                [](TensorHandle* out) { *out = new Tensor; });
  const auto share = [](TensorHandle tensor, TensorHandle* out) { *out = new Tensor(*tensor); };
  functions.add("aoti_torch_new_tensor_handle", share);
  functions.add("aoti_torch_assign_tensors_out", share);
  functions.add("aoti_torch_assign_tensors", [](TensorHandle from, TensorHandle to) {
    delete_tensor_handle(new Tensor(std::exchange(*to, *from)));
  });
  functions.add("aoti_torch_delete_tensor_object",
                [](TensorHandle tensor) { delete_tensor_handle(tensor); });
  const auto is_defined = [](TensorHandle tensor, bool* out) { *out = tensor->defined(); };
  functions.add("aoti_torch_is_defined", is_defined);
  functions.add("torch_has_storage", is_defined);

  const auto refuse_python = [](void* /*from*/, void* /*to*/) {
    common::fail(OY_NOT_IMPLEMENTED, "opyard's tensors are not Python objects of PyTorch's.");
  };
  functions.add("torch_tensor_from_pyobject", refuse_python);
  functions.add("torch_tensor_to_pyobject", refuse_python);
}

void add_shapes(Functions& functions) {
  functions.add("aoti_torch_get_dim",
                [](TensorHandle tensor, int64_t* out) { *out = std::ssize(sizes_in(tensor)); });
  functions.add("aoti_torch_get_numel", [](TensorHandle tensor, int64_t* out) {
    *out = tensor->defined() ? tensor->numel() : 0;
  });
  functions.add("aoti_torch_get_sizes",
                [](TensorHandle tensor, const int64_t** out) { *out = sizes_in(tensor).data(); });
  functions.add("aoti_torch_get_strides", [](TensorHandle tensor, const int64_t** out) {
    *out = tensor_in(tensor).strides().data();
  });
  functions.add("aoti_torch_get_size", [](TensorHandle tensor, int64_t dim, int64_t* out) {
    *out = tensor_in(tensor).size(dim);
  });
  functions.add("aoti_torch_get_stride", [](TensorHandle tensor, int64_t dim, int64_t* out) {
    *out = tensor_in(tensor).stride(dim);
  });
  functions.add("aoti_torch_is_contiguous", [](TensorHandle tensor, bool* out) {
    *out = !tensor->defined() || tensor->is_contiguous();
  });
  functions.add("aoti_torch_get_dtype", [](TensorHandle tensor, int32_t* out) {
    *out = to_torch(tensor_in(tensor).dtype());
  });
  functions.add("aoti_torch_get_device_type", [](TensorHandle tensor, int32_t* out) {
    *out = to_torch(tensor_in(tensor).device()).type;
  });
  functions.add("aoti_torch_get_device_index", [](TensorHandle tensor, int32_t* out) {
    *out = to_torch(tensor_in(tensor).device()).index;
  });
  functions.add("aoti_torch_get_layout",
                [](TensorHandle /*tensor*/, int32_t* out) { *out = OY_LAYOUT_STRIDED; });
}

void add_storage(Functions& functions) {
  const auto data = [](TensorHandle tensor, void** out) { *out = data_of(tensor_in(tensor)); };
  functions.add("aoti_torch_get_data_ptr", data);
  functions.add("torch_get_const_data_ptr", data);
  functions.add("torch_get_mutable_data_ptr", data);
  functions.add("aoti_torch_get_storage_offset", [](TensorHandle tensor, int64_t* out) {
    *out = tensor_in(tensor).storage_offset();
  });
  functions.add("aoti_torch_get_storage_size", [](TensorHandle tensor, int64_t* out) {
    *out = static_cast<int64_t>(tensor_in(tensor).get()->storage->bytes);
  });
  functions.add("aoti_torch_get_storage_numel", [](TensorHandle handle, int64_t* out) {
    const Tensor& tensor = tensor_in(handle);
    *out = static_cast<int64_t>(tensor.get()->storage->bytes / element_size(tensor.dtype()));
  });
}

template <size_t kIndex>
void add_item(Functions& functions) {
  const std::string name = kTorchDTypes[kIndex].name;
  functions.add("aoti_torch_item_" + name, [](TensorHandle handle, void* out) {
    constexpr DType kDType = from_c(kTorchDTypes[kIndex].dtype);
    Tensor tensor = tensor_in(handle);
    if (tensor.numel() != 1) {
      common::fail(OY_INVALID_ARGUMENT, "a tensor of shape {} is not one number.", tensor.sizes());
    }
    if (tensor.dtype() != kDType || tensor.device().type > OY_DEVICE_META) {
      tensor = call_aten("to.device", tensor, Device::cpu(), kDType);
    }
    std::memcpy(out, data_of(tensor), element_size(kDType));
  });
}

oy_grad_mode exchange_grad_mode(const oy_grad_mode* after) {
  return Scope::with([&](const Scope& scope) {
    oy_grad_mode before = OY_GRAD_ENABLED;
    check(host().autograd->grad_mode(scope.runtime().get(), after, &before));
    return before;
  });
}

void add_gradients(Functions& functions) {
  functions.add("torch_set_requires_grad", [](TensorHandle tensor, bool wanted) {
    check(host().autograd->set_requires_grad(tensor_in(tensor).get(), static_cast<int>(wanted)));
  });
  functions.add_plain(
      "aoti_torch_grad_mode_is_enabled",
      +[] { return exchange_grad_mode(nullptr) == OY_GRAD_ENABLED; });
  functions.add_plain(
      "aoti_torch_grad_mode_set_enabled", +[](bool is_enabled) {
        const oy_grad_mode mode = is_enabled ? OY_GRAD_ENABLED : OY_GRAD_DISABLED;
        if (exchange_grad_mode(nullptr) != OY_GRAD_INFERENCE) exchange_grad_mode(&mode);
      });
}

}  // namespace

const Tensor& tensor_in(TensorHandle handle) {
  if (handle != nullptr && handle->defined()) return *handle;
  common::fail(OY_INVALID_ARGUMENT, "the library used a tensor that is undefined.");
}

IntList ints_at(const int64_t* numbers, int64_t length) {
  if (length < 0) common::fail(OY_INVALID_ARGUMENT, "a list cannot have {} items.", length);
  return {numbers, static_cast<size_t>(length)};
}

void add_tensors(Functions& functions) {
  add_handles(functions);
  add_shapes(functions);
  add_storage(functions);
  add_gradients(functions);
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    (add_item<kIndex>(functions), ...);
  }(std::make_index_sequence<kTorchDTypes.size()>());
}

}  // namespace opyard::torch_stable
