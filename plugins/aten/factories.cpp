// Factories for any device: the host allocates, and the backend's fill_ or copy_ does the rest.
#include <opyard/abstract.hpp>

#include "aten/aten.hpp"
#include "common/dtypes.hpp"
#include "common/factory/range.hpp"
#include "common/strides.hpp"

namespace opyard::aten {
namespace {

using std::optional;
namespace rules = common::rules;

Tensor allocate(const Operators& ops, SymIntList size, SymIntList stride, optional<DType> dtype,
                optional<Device> device) {
  oy_tensor_spec spec = Tensor::describe(size, dtype.value_or(common::kDefaultFloat), stride);
  spec.device = to_c(device.value_or(Device::cpu()));
  spec.runtime = ops.runtime.get();
  return Tensor::create(ops.runtime.host(), spec);
}

Tensor empty(const Operators& ops, SymIntList size, optional<DType> dtype, optional<Layout> layout,
             optional<Device> device, optional<bool> pin_memory, optional<MemoryFormat> format) {
  rules::check_options(layout, pin_memory);
  common::check_sizes(size);
  if (!format && device.value_or(Device::cpu()).type <= OY_DEVICE_META) {
    return allocate(ops, size, {}, dtype, device);
  }
  // A device with memory of its own then needs only that one kernel.
  const auto strides = common::format_strides(size, format.value_or(MemoryFormat::Contiguous));
  return ops.empty_strided(size, strides, dtype, layout, device);
}

Tensor empty_strided(const Operators& ops, SymIntList size, SymIntList stride,
                     optional<DType> dtype, optional<Layout> layout, optional<Device> device,
                     optional<bool> pin_memory) {
  rules::check_options(layout, pin_memory);
  common::check_strides(size, stride);
  return allocate(ops, size, stride, dtype, device);
}

Tensor empty_like(const Operators& ops, const Tensor& self, optional<DType> dtype,
                  optional<Layout> layout, optional<Device> device, optional<bool> pin_memory,
                  optional<MemoryFormat> format) {
  dtype = dtype.value_or(self.dtype());
  device = device.value_or(self.device());
  if (format.value_or(MemoryFormat::Preserve) != MemoryFormat::Preserve) {
    return ops.empty(self.sym_sizes(), dtype, layout, device, pin_memory, format);
  }
  return ops.empty_strided(self.sym_sizes(), common::preserved_strides<SymTensor>(self), dtype,
                           layout, device, pin_memory);
}

Tensor full(const Operators& ops, SymIntList size, const Scalar& value, optional<DType> dtype,
            optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  dtype = dtype.value_or(common::default_dtype(value));
  return ops.fill(ops.empty(size, dtype, layout, device, pin_memory), value);
}

template <int kValue>
Tensor constant(const Operators& ops, SymIntList size, optional<DType> dtype,
                optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  return ops.fill(ops.empty(size, dtype, layout, device, pin_memory), kValue);
}

Tensor scalar_tensor(const Operators& ops, const Scalar& value, optional<DType> dtype,
                     optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  return ops.fill(ops.empty(IntList(), dtype, layout, device, pin_memory), value);
}

Tensor full_like(const Operators& ops, const Tensor& self, const Scalar& value,
                 optional<DType> dtype, optional<Layout> layout, optional<Device> device,
                 optional<bool> pin_memory, optional<MemoryFormat> format) {
  return ops.fill(ops.empty_like(self, dtype, layout, device, pin_memory, format), value);
}

template <int kValue>
Tensor constant_like(const Operators& ops, const Tensor& self, optional<DType> dtype,
                     optional<Layout> layout, optional<Device> device, optional<bool> pin_memory,
                     optional<MemoryFormat> format) {
  return full_like(ops, self, kValue, dtype, layout, device, pin_memory, format);
}

Tensor new_empty(const Operators& ops, const Tensor& self, SymIntList size, optional<DType> dtype,
                 optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  return ops.empty(size, dtype.value_or(self.dtype()), layout, device.value_or(self.device()),
                   pin_memory);
}

Tensor new_empty_strided(const Operators& ops, const Tensor& self, SymIntList size,
                         SymIntList stride, optional<DType> dtype, optional<Layout> layout,
                         optional<Device> device, optional<bool> pin_memory) {
  return ops.empty_strided(size, stride, dtype.value_or(self.dtype()), layout,
                           device.value_or(self.device()), pin_memory);
}

Tensor new_full(const Operators& ops, const Tensor& self, SymIntList size, const Scalar& value,
                optional<DType> dtype, optional<Layout> layout, optional<Device> device,
                optional<bool> pin_memory) {
  return ops.fill(new_empty(ops, self, size, dtype, layout, device, pin_memory), value);
}

template <int kValue>
Tensor new_constant(const Operators& ops, const Tensor& self, SymIntList size,
                    optional<DType> dtype, optional<Layout> layout, optional<Device> device,
                    optional<bool> pin_memory) {
  return new_full(ops, self, size, kValue, dtype, layout, device, pin_memory);
}

Tensor eye(const Operators& ops, SymInt rows, SymInt columns, optional<DType> dtype,
           optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  Tensor out = ops.zeros(Sizes{rows, columns}, dtype, layout, device, pin_memory);
  if (has_data(out) && out.numel() > 0) {
    ops.fill(out.as_strided({sym_min(rows, columns)}, {columns + 1}, out.storage_offset()), 1);
  }
  return out;
}

Tensor square_eye(const Operators& ops, SymInt n, optional<DType> dtype, optional<Layout> layout,
                  optional<Device> device, optional<bool> pin_memory) {
  return eye(ops, n, n, dtype, layout, device, pin_memory);
}

Tensor arange_start(const Operators& ops, const Scalar& start, const Scalar& end,
                    optional<DType> dtype, optional<Layout> layout, optional<Device> device,
                    optional<bool> pin_memory) {
  return ops.arange(start, end, 1, dtype, layout, device, pin_memory);
}

Tensor arange(const Operators& ops, const Scalar& end, optional<DType> dtype,
              optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  return arange_start(ops, 0, end, dtype, layout, device, pin_memory);
}

// For devices that have no kernel of their own.
OrDecline<Tensor> arange_on_cpu(const Operators& ops, const Call& call, const Scalar& start,
                                const Scalar& end, const Scalar& step, optional<DType> dtype,
                                optional<Layout> layout, optional<Device> device,
                                optional<bool> pin_memory) {
  if (!device || device->type <= OY_DEVICE_META || get_ctx(call)) return decline;
  const Tensor values = ops.arange(start, end, step, dtype, layout, Device::cpu(), pin_memory);
  return ops.to_copy(values, std::nullopt, std::nullopt, device);
}

// A factory has no tensor to take a backend from. `_to_copy` has one, which serves for a move to
// cpu: it is the other device that knows how to copy.
oy_error* select_backend(const Call& call, oy_value* results) {
  oy_device device = to_c(Device::cpu());
  for (const oy_value& argument : call.arguments()) {
    if (argument.tag == OY_TAG_TENSOR) device = argument.as_tensor->device;
    if (argument.tag == OY_TAG_DEVICE && argument.as_device.type != OY_DEVICE_CPU) {
      device = argument.as_device;
    }
  }
  return call.host()->redispatch_to(call.get(), device, call.arguments().data(), results);
}

}  // namespace

void select_backend_by_device(const Library& library, const char* name, Source source) {
  library.impl(name, key::BackendSelect, &select_backend, {.flags = OY_KERNEL_SYMBOLIC}, source);
}

void register_factories(const Registrars& registrars) {
  const auto& kernels = registrars.explicit_autograd;
  const auto factory = [&](const char* name, auto function, Source source) {
    kernels.kernel(name, function, source);
    select_backend_by_device(registrars.library, name, source);
  };
  factory("empty.memory_format", empty, Source());
  factory("empty_strided", empty_strided, Source());
  factory("zeros", constant<0>, Source());
  factory("ones", constant<1>, Source());
  factory("full", full, Source());
  factory("scalar_tensor", scalar_tensor, Source());
  factory("arange", arange, Source());
  factory("arange.start", arange_start, Source());
  factory("arange.start_step", arange_on_cpu, Source());
  factory("eye", square_eye, Source());
  factory("eye.m", eye, Source());
  select_backend_by_device(registrars.library, "linspace");
  select_backend_by_device(registrars.library, "_to_copy");
  kernels.kernel("empty_like", empty_like);
  kernels.kernel("zeros_like", constant_like<0>);
  kernels.kernel("ones_like", constant_like<1>);
  kernels.kernel("full_like", full_like);
  kernels.kernel("new_empty", new_empty);
  kernels.kernel("new_empty_strided", new_empty_strided);
  kernels.kernel("new_zeros", new_constant<0>);
  kernels.kernel("new_ones", new_constant<1>);
  kernels.kernel("new_full", new_full);
}

}  // namespace opyard::aten
