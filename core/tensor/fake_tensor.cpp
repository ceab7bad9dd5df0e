#include "core/tensor/fake_tensor.hpp"

#include <algorithm>
#include <string>

#include "core/support/abi.hpp"
#include "core/tensor/device_names.hpp"
#include "core/tensor/fake_mode.hpp"
#include "core/tensor/fake_shape.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {
namespace {

constexpr int64_t kNoElements = 0;

// The context of a fake tensor's storage, whose own `bytes` are the most that these can be.
struct FakeStorage {
  oy_fake_mode* mode;
  SymInt bytes;
};

SymInt bytes_of(const oy_tensor* tensor) {
  const Storage& storage = TensorObject::from(tensor).shared_storage();
  if (tensor->fake_mode == nullptr) return static_cast<int64_t>(storage.bytes);
  return static_cast<const FakeStorage*>(storage.context)->bytes;
}

std::string shape_text(const oy_tensor_spec& spec) {
  return to_string(detail::as_sym_ints(spec.sizes, spec.ndim));
}

oy_tensor_spec without_elements(oy_dtype dtype) {
  return {.struct_size = sizeof(oy_tensor_spec), .sizes = &kNoElements, .ndim = 1, .dtype = dtype};
}

TensorObject& mark_fake(oy_tensor* tensor, oy_device device, oy_fake_mode* mode) {
  auto& object = *static_cast<TensorObject*>(tensor);
  object.device = device;
  object.runtime = mode->runtime;
  object.fake_mode = mode;
  object.traits |= kFake;
  return object;
}

void require_device(oy_device device) {
  if (device_type_name(device.type) == nullptr) {
    fail(OY_INVALID_ARGUMENT, "{} is not a device type. Get one from device_parse().", device.type);
  }
  if (device.index < 0 || (is_on_host(device) && device.index != 0)) {
    fail(OY_INVALID_ARGUMENT, "there is no device {}:{}.", device_type_name(device.type),
         device.index);
  }
}

void require_mode(const oy_tensor_spec& spec, const oy_fake_mode* mode) {
  const oy_fake_mode* of_symbols = mode_of_symbols(spec);
  if (of_symbols == nullptr || of_symbols == mode) return;
  fail(OY_INVALID_ARGUMENT,
       "cannot make a tensor of shape {}: its symbols belong to another fake mode than it does.",
       shape_text(spec));
}

Tensor storage_of_size(SymInt bytes, oy_device device, oy_fake_mode* mode) {
  require_device(device);
  oy_tensor_spec spec = without_elements(OY_UINT8);
  spec.device = {OY_DEVICE_META, 0};
  Tensor tensor = Tensor::adopt(new_tensor(spec));
  Storage& storage = TensorObject::from(tensor.get()).shared_storage();
  storage.bytes = std::max<int64_t>(bytes.max(), 0);
  storage.context = new FakeStorage{mode, bytes};
  storage.release = [](void* context) {
    const std::unique_ptr<FakeStorage> owned(static_cast<FakeStorage*>(context));
    release_mode(owned->mode);
  };
  retain_mode(mode);
  mark_fake(tensor.get(), device, mode);
  return tensor;
}

Tensor view_as(const oy_tensor* base, const oy_tensor_spec& spec, const FakeShape& shape) {
  oy_tensor_spec plain = spec;
  if (shape.symbolic != nullptr) {
    plain = without_elements(spec.dtype);
    plain.flags = spec.flags;
    plain.layout = spec.layout;
  }
  TensorObject& view = mark_fake(plain_view(base, plain), base->device, base->fake_mode);
  if (shape.symbolic != nullptr) {
    view.symbolic = shape.symbolic;
    view.sizes = view.strides = nullptr;
    view.numel = view.storage_offset = -1;
    view.ndim = spec.ndim;
    view.traits |= kSymbolic;
    if (!shape.contiguous) view.flags &= ~uint32_t{OY_TENSOR_CONTIGUOUS};
  }
  return Tensor::adopt(&view);
}

}  // namespace

Tensor new_fake_tensor(const oy_tensor_spec& spec, oy_fake_mode* mode) {
  if (spec.layout != nullptr) {
    fail(OY_INVALID_ARGUMENT, "a fake tensor is strided. Leave oy_tensor_spec.layout NULL.");
  }
  require_mode(spec, mode);
  const FakeShape shape = shape_of(spec);
  return view_as(storage_of_size(shape.reach, spec.device, mode).get(), spec, shape);
}

Tensor new_fake_storage(const oy_tensor* like, oy_device device, oy_fake_mode* mode) {
  return storage_of_size(bytes_of(like), device, mode);
}

Tensor view_with_symbols(const oy_tensor* base, const oy_tensor_spec& spec) {
  if (base->fake_mode == nullptr) {
    oy_tensor_spec real = spec;
    real.fake_mode = nullptr;  // which only tensor_new() reads
    require_real(real, "view a real tensor");
    return Tensor::adopt(plain_view(base, spec));
  }
  require_mode(spec, base->fake_mode);
  const FakeShape shape = shape_of(spec);
  const bool has_elements = known_less(
      0, shape.symbolic != nullptr ? SymInt::from_c(shape.symbolic->numel) : shape.reach);
  // What only the data could tell is left for the real call to refuse.
  if (has_elements && known_less(bytes_of(base), shape.reach)) {
    fail(OY_OUT_OF_RANGE, "a {} view of shape {} needs {} bytes, but its storage has {}.",
         to_string(from_c(spec.dtype)), shape_text(spec), to_string(shape.reach),
         to_string(bytes_of(base)));
  }
  return view_as(base, spec, shape);
}

void resize_fake_tensor(oy_tensor* tensor, const oy_tensor_spec& spec) {
  require_mode(spec, tensor->fake_mode);
  const FakeShape shape = shape_of(spec);
  const bool fits = known_equal(shape.reach, 0) || known_at_most(shape.reach, bytes_of(tensor));
  const Tensor room = fits ? Tensor::share(tensor)
                           : storage_of_size(shape.reach, tensor->device, tensor->fake_mode);
  become(tensor, view_as(room.get(), spec, shape).release());
}

void require_real(const oy_tensor_spec& spec, const char* action) {
  if (mode_of_symbols(spec) != nullptr) {
    fail(OY_INVALID_ARGUMENT,
         "cannot {} with the symbolic shape {}: only a fake tensor can have one.", action,
         shape_text(spec));
  }
  if (spec.fake_mode != nullptr) {
    fail(OY_INVALID_ARGUMENT, "cannot {} in a fake mode. Only tensor_new() takes one.", action);
  }
}

}  // namespace opyard::core
