// The functions that make tensors and views.
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "common/fail.hpp"
#include "torch_stable/abi/functions.hpp"
#include "torch_stable/abi/tensors.hpp"
#include "torch_stable/calls/enums.hpp"

namespace opyard::torch_stable {
namespace {

struct Deleter {
  void (*function)(void* data, void* context);
  void* data;
  void* context;
};

// How many elements of its storage a tensor reaches. The host refuses negative sizes and strides.
int64_t extent_of(const oy_tensor_spec& spec) {
  int64_t dense = 1;
  int64_t last = 0;
  bool overflows = false;
  for (int32_t i = spec.ndim; i-- > 0;) {
    if (spec.sizes[i] <= 0) return 0;
    int64_t span = 0;
    overflows |=
        __builtin_mul_overflow(spec.sizes[i] - 1, spec.strides ? spec.strides[i] : dense, &span) ||
        __builtin_add_overflow(last, span, &last) ||
        __builtin_mul_overflow(dense, spec.sizes[i], &dense);
  }
  if (overflows || __builtin_add_overflow(last, spec.storage_offset, &last) || last == INT64_MAX) {
    common::fail(OY_INVALID_ARGUMENT, "a tensor of shape {} with those strides is too large.",
                 IntList(spec.sizes, spec.ndim));
  }
  return last + 1;
}

TensorHandle empty_strided(int64_t ndim, const int64_t* sizes, const int64_t* strides,
                           int32_t dtype, TorchDevice device) {
  return new Tensor(call_aten("empty_strided", ints_at(sizes, ndim), ints_at(strides, ndim),
                              dtype_from_torch(dtype), std::nullopt, from_torch(device)));
}

void from_blob(void* data, int64_t ndim, const int64_t* sizes, const int64_t* strides,
               int64_t offset, int32_t dtype, int32_t device_type, int32_t device_index,
               TensorHandle* out, int32_t layout, void (*deleter)(void*, void*), void* context) {
  if (layout != OY_LAYOUT_STRIDED) {
    common::fail(OY_NOT_IMPLEMENTED, "opyard has only strided tensors, and no layout {}.", layout);
  }
  // As in PyTorch, which then never calls the deleter.
  if (data == nullptr && strides != nullptr) {
    *out = empty_strided(ndim, sizes, strides, dtype, {device_type, device_index});
    return;
  }
  oy_tensor_spec spec = Tensor::describe(ints_at(sizes, ndim), dtype_from_torch(dtype));
  spec.strides = strides;
  spec.storage_offset = offset;
  spec.device = to_c(from_torch({device_type, device_index}));
  if (spec.device.type > OY_DEVICE_META) {
    spec.runtime = Scope::with([](const Scope& scope) { return scope.runtime().get(); });
  }
  oy_memory memory{.struct_size = sizeof memory,
                   .base = data,
                   .bytes = extent_of(spec) * element_size(from_c(spec.dtype))};
  // A library is never unmapped, so its deleter needs no `owner`.
  std::unique_ptr<Deleter> owned;
  if (deleter != nullptr) {
    owned = std::make_unique<Deleter>(Deleter{deleter, data, context});
    memory.context = owned.get();
    memory.release = [](void* erased) {
      const std::unique_ptr<Deleter> held(static_cast<Deleter*>(erased));
      held->function(held->data, held->context);
    };
  }
  auto handle = std::make_unique<Tensor>();
  oy_tensor* tensor = nullptr;
  check(host().tensor_wrap(&spec, &memory, &tensor));
  std::ignore = owned.release();
  *handle = Tensor::adopt(tensor);
  *out = handle.release();
}

// The metadata is for layouts that opyard does not have.
void add_blobs(Functions& functions) {
  functions.add("torch_from_blob",
                [](void* data, int64_t ndim, const int64_t* sizes, const int64_t* strides,
                   int64_t offset, int32_t dtype, int32_t type, int32_t index, TensorHandle* out,
                   int32_t layout, const uint8_t* /*metadata*/, int64_t /*metadata_size*/,
                   void (*deleter)(void*, void*), void* context) {
                  from_blob(data, ndim, sizes, strides, offset, dtype, type, index, out, layout,
                            deleter, context);
                });
  functions.add("aoti_torch_create_tensor_from_blob_v2",
                [](void* data, int64_t ndim, const int64_t* sizes, const int64_t* strides,
                   int64_t offset, int32_t dtype, int32_t type, int32_t index, TensorHandle* out,
                   int32_t layout, const uint8_t* /*metadata*/, int64_t /*metadata_size*/) {
                  from_blob(data, ndim, sizes, strides, offset, dtype, type, index, out, layout,
                            nullptr, nullptr);
                });
  functions.add("aoti_torch_create_tensor_from_blob",
                [](void* data, int64_t ndim, const int64_t* sizes, const int64_t* strides,
                   int64_t offset, int32_t dtype, int32_t type, int32_t index, TensorHandle* out) {
                  from_blob(data, ndim, sizes, strides, offset, dtype, type, index, out,
                            OY_LAYOUT_STRIDED, nullptr, nullptr);
                });
}

void add_strided(Functions& functions) {
  functions.add("aoti_torch_empty_strided",
                [](int64_t ndim, const int64_t* sizes, const int64_t* strides, int32_t dtype,
                   int32_t type, int32_t index, TensorHandle* out) {
                  *out = empty_strided(ndim, sizes, strides, dtype, {type, index});
                });
  functions.add("aoti_torch_as_strided", [](TensorHandle handle, const int64_t* sizes,
                                            const int64_t* strides, TensorHandle* out) {
    const Tensor& self = tensor_in(handle);
    *out = new Tensor(
        call_aten("as_strided", self, ints_at(sizes, self.dim()), ints_at(strides, self.dim())));
  });
  functions.add("aoti_torch__reinterpret_tensor", [](TensorHandle handle, int64_t ndim,
                                                     const int64_t* sizes, const int64_t* strides,
                                                     int64_t further, TensorHandle* out) {
    const Tensor& self = tensor_in(handle);
    *out = new Tensor(call_aten("as_strided", self, ints_at(sizes, ndim), ints_at(strides, ndim),
                                self.storage_offset() + further));
  });
}

template <class T>
void add_number(Functions& functions) {
  const std::string name = "aoti_torch_scalar_to_tensor_" + to_string(dtype_of<T>);
  functions.add(name, [](T number, TensorHandle* out) {
    const Tensor tensor = empty(&host(), {}, dtype_of<T>);
    std::memcpy(tensor.data(), &number, sizeof number);
    *out = new Tensor(tensor);
  });
}

template <class... Ts>
void add_numbers(Functions& functions) {
  (add_number<Ts>(functions), ...);
}

}  // namespace

void add_factories(Functions& functions) {
  add_blobs(functions);
  add_strided(functions);
  add_numbers<bool, float, double, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
              uint64_t>(functions);
}

}  // namespace opyard::torch_stable
