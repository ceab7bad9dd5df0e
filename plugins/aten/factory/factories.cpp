// Factories for any device: the host allocates, and the backend's fill_ does the rest.
#include <algorithm>

#include "aten/definer.hpp"
#include "common/factory/range.hpp"
#include "common/strides.hpp"

namespace opyard::aten {
namespace {

Tensor allocate(const Ops& ops, SymIntList size, SymIntList stride, optional<DType> dtype,
                optional<Device> device) {
  oy_tensor_spec spec = Tensor::describe(size, dtype.value_or(common::kDefaultFloat), stride);
  spec.device = to_c(device.value_or(Device::cpu()));
  spec.runtime = ops.runtime.get();
  return Tensor::create(ops.runtime.host(), spec);
}

Tensor empty(const Ops& ops, SymIntList size, optional<DType> dtype, optional<Layout> layout,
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

Tensor empty_strided(const Ops& ops, SymIntList size, SymIntList stride, optional<DType> dtype,
                     optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  rules::check_options(layout, pin_memory);
  common::check_strides(size, stride);
  return allocate(ops, size, stride, dtype, device);
}

// `order` lists the dimensions as they lie in memory, from the outermost.
Tensor empty_permuted(const Ops& ops, SymIntList size, IntList order, optional<DType> dtype,
                      optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  DimList dims;
  for (int64_t dim = 0; dim < std::ssize(size); ++dim) dims.push_back(dim);
  if (!std::ranges::is_permutation(order, dims)) {
    fail(OY_INVALID_ARGUMENT, "'physical_layout' is {}, but must be {} in some order", order, dims);
  }
  common::check_sizes(size);
  SymDims strides(size.size(), 0);
  SymInt step = 1;
  for (size_t place = order.size(); place-- > 0;) {
    strides[order[place]] = step;
    step = common::times(step, sym_max(size[order[place]], 1));
  }
  return ops.empty_strided(size, strides, dtype, layout, device, pin_memory);
}

Tensor empty_like(const Ops& ops, const Tensor& self, optional<DType> dtype,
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

Tensor full(const Ops& ops, SymIntList size, const Scalar& value, optional<DType> dtype,
            optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  dtype = dtype.value_or(common::default_dtype(value));
  return ops.fill(ops.empty(size, dtype, layout, device, pin_memory), value);
}

template <int kValue>
Tensor constant(const Ops& ops, SymIntList size, optional<DType> dtype, optional<Layout> layout,
                optional<Device> device, optional<bool> pin_memory) {
  return ops.fill(ops.empty(size, dtype, layout, device, pin_memory), kValue);
}

Tensor scalar_tensor(const Ops& ops, const Scalar& value, optional<DType> dtype,
                     optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  return ops.fill(ops.empty(IntList(), dtype, layout, device, pin_memory), value);
}

Tensor full_like(const Ops& ops, const Tensor& self, const Scalar& value, optional<DType> dtype,
                 optional<Layout> layout, optional<Device> device, optional<bool> pin_memory,
                 optional<MemoryFormat> format) {
  return ops.fill(ops.empty_like(self, dtype, layout, device, pin_memory, format), value);
}

template <int kValue>
Tensor constant_like(const Ops& ops, const Tensor& self, optional<DType> dtype,
                     optional<Layout> layout, optional<Device> device, optional<bool> pin_memory,
                     optional<MemoryFormat> format) {
  return full_like(ops, self, kValue, dtype, layout, device, pin_memory, format);
}

Tensor new_empty(const Ops& ops, const Tensor& self, SymIntList size, optional<DType> dtype,
                 optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  return ops.empty(size, dtype.value_or(self.dtype()), layout, device.value_or(self.device()),
                   pin_memory);
}

Tensor new_empty_strided(const Ops& ops, const Tensor& self, SymIntList size, SymIntList stride,
                         optional<DType> dtype, optional<Layout> layout, optional<Device> device,
                         optional<bool> pin_memory) {
  return ops.empty_strided(size, stride, dtype.value_or(self.dtype()), layout,
                           device.value_or(self.device()), pin_memory);
}

Tensor new_full(const Ops& ops, const Tensor& self, SymIntList size, const Scalar& value,
                optional<DType> dtype, optional<Layout> layout, optional<Device> device,
                optional<bool> pin_memory) {
  return ops.fill(new_empty(ops, self, size, dtype, layout, device, pin_memory), value);
}

template <int kValue>
Tensor new_constant(const Ops& ops, const Tensor& self, SymIntList size, optional<DType> dtype,
                    optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  return new_full(ops, self, size, kValue, dtype, layout, device, pin_memory);
}

Tensor eye(const Ops& ops, SymInt rows, SymInt columns, optional<DType> dtype,
           optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  Tensor out = ops.zeros(Sizes{rows, columns}, dtype, layout, device, pin_memory);
  if (has_data(out) && out.numel() > 0) {
    ops.fill(out.as_strided({sym_min(rows, columns)}, {columns + 1}, out.storage_offset()), 1);
  }
  return out;
}

Tensor square_eye(const Ops& ops, SymInt n, optional<DType> dtype, optional<Layout> layout,
                  optional<Device> device, optional<bool> pin_memory) {
  return eye(ops, n, n, dtype, layout, device, pin_memory);
}

}  // namespace

void define_factories(const Definer& define) {
  define.composite(
      "empty.memory_format(SymInt[] size, *, TensorOptions, MemoryFormat? memory_format=None)",
      empty, kFactory);
  define.composite("empty_strided(SymInt[] size, SymInt[] stride, *, TensorOptions)", empty_strided,
                   kFactory);
  define.composite("empty_permuted(SymInt[] size, int[] physical_layout, *, TensorOptions)",
                   empty_permuted);
  define.composite("zeros(SymInt[] size, *, TensorOptions)", constant<0>, kOut | kFactory);
  define.composite("ones(SymInt[] size, *, TensorOptions)", constant<1>, kOut | kFactory);
  define.composite("full(SymInt[] size, Scalar fill_value, *, TensorOptions)", full,
                   kOut | kFactory);
  define.composite("scalar_tensor(Scalar s, *, TensorOptions)", scalar_tensor, kFactory);
  define.composite("eye(SymInt n, *, TensorOptions)", square_eye, kOut | kFactory);
  define.composite("eye.m(SymInt n, SymInt m, *, TensorOptions)", eye, kOut | kFactory);

  define.composite("empty_like(Tensor self, *, TensorOptions, MemoryFormat? memory_format=None)",
                   empty_like, kNoGradient);
  define.composite("zeros_like(Tensor self, *, TensorOptions, MemoryFormat? memory_format=None)",
                   constant_like<0>, kNoGradient);
  define.composite("ones_like(Tensor self, *, TensorOptions, MemoryFormat? memory_format=None)",
                   constant_like<1>, kNoGradient);
  define.composite(
      "full_like(Tensor self, Scalar fill_value, *, TensorOptions, "
      "MemoryFormat? memory_format=None)",
      full_like, kNoGradient);

  define.composite("new_empty(Tensor self, SymInt[] size, *, TensorOptions)", new_empty,
                   kNoGradient);
  define.composite(
      "new_empty_strided(Tensor self, SymInt[] size, SymInt[] stride, *, TensorOptions)",
      new_empty_strided, kNoGradient);
  define.composite("new_zeros(Tensor self, SymInt[] size, *, TensorOptions)", new_constant<0>,
                   kNoGradient);
  define.composite("new_ones(Tensor self, SymInt[] size, *, TensorOptions)", new_constant<1>,
                   kNoGradient);
  define.composite("new_full(Tensor self, SymInt[] size, Scalar fill_value, *, TensorOptions)",
                   new_full, kNoGradient);
}

}  // namespace opyard::aten
