// Operators that read, check or change what a tensor is, and not its elements; and the other
// assertions that exported programs hold.
#include <opyard/autograd.h>

#include "aten/movement/movement.hpp"
#include "common/factory/range.hpp"
#include "common/strides.hpp"

namespace opyard::aten::movement {
namespace {

SymInt size(const Operators& /*ops*/, const Tensor& self, int64_t dim) {
  return self.sym_size(dim);
}

SymInt stride(const Operators& /*ops*/, const Tensor& self, int64_t dim) {
  return self.sym_stride(dim);
}

SymInt numel(const Operators& /*ops*/, const Tensor& self) { return self.sym_numel(); }

SymInt storage_offset(const Operators& /*ops*/, const Tensor& self) {
  return self.sym_storage_offset();
}

bool is_contiguous(const Operators& /*ops*/, const Tensor& self, MemoryFormat format) {
  if (format == MemoryFormat::Preserve) return self.is_contiguous();
  return common::has_format<SymTensor>(self, format);
}

Tensor resize(const Operators& /*ops*/, const Tensor& self, SymIntList sizes,
              optional<MemoryFormat> format) {
  if (self.requires_grad())
    fail(OY_INVALID_ARGUMENT, "a tensor that requires grad cannot be resized");
  common::check_sizes(sizes);
  if (format || !common::known_same(sizes, self.sym_sizes())) {
    self.resize(sizes, common::format_strides(sizes, format.value_or(MemoryFormat::Contiguous)));
  }
  return self;
}

Tensor detach(const Operators& /*ops*/, const Tensor& self) {
  if (!self.requires_grad()) return self;
  const oy_autograd_api& autograd = *self.host()->autograd;
  if (const char* maker = autograd.made_by(self.get())) {
    fail(OY_NOT_IMPLEMENTED, "a result of {} cannot lose its history in place: use aten::detach",
         maker);
  }
  check(autograd.set_requires_grad(self.get(), 0));
  return self;
}

void assert_metadata(const Operators& /*ops*/, const Tensor& tensor, optional<SymIntList> sizes,
                     optional<SymIntList> strides, optional<DType> dtype, optional<Device> device,
                     optional<Layout> layout) {
  constexpr const char* kMismatch = "the tensor has the {} {}, but the program expects {}";
  if (sizes && !common::same(*sizes, tensor.sym_sizes())) {
    fail(OY_INVALID_ARGUMENT, kMismatch, "shape", tensor.sym_sizes(), *sizes);
  }
  if (strides && !common::same(*strides, tensor.sym_strides())) {
    fail(OY_INVALID_ARGUMENT, kMismatch, "strides", tensor.sym_strides(), *strides);
  }
  if (dtype && *dtype != tensor.dtype()) {
    fail(OY_TYPE_MISMATCH, kMismatch, "dtype", tensor.dtype(), *dtype);
  }
  // A tensor on meta stands for one on any device.
  if (device && *device != tensor.device() && tensor.device() != Device::meta()) {
    fail(OY_INVALID_ARGUMENT, kMismatch, "device", to_string(tensor.host(), tensor.device()),
         to_string(tensor.host(), *device));
  }
  common::rules::check_options(layout, nullopt);
}

void assert_scalar(const Operators& /*ops*/, const Scalar& truth, std::string_view message) {
  if (!truth.to<bool>()) {
    fail(OY_INVALID_ARGUMENT, "{}", message.empty() ? "the assertion failed" : message);
  }
}

void assert_element(const Operators& ops, const Tensor& self, std::string_view message) {
  if (self.sym_numel() != 1) {
    fail(OY_INVALID_ARGUMENT, "the shape is {}, but an assertion needs exactly one element",
         self.sym_sizes());
  }
  if (has_data(self)) assert_scalar(ops, ops.local_scalar.call<Scalar>(self), message);
}

void assert_nonzero(const Operators& ops, const Tensor& self) {
  assert_element(ops, self, "the assertion failed: the tensor's element is 0");
}

void constrain_range(const Operators& /*ops*/, const Scalar& size, optional<int64_t> min,
                     optional<int64_t> max) {
  if (size.is_float()) fail(OY_TYPE_MISMATCH, "'size' is {}, but must be an integer", size);
  const auto value = size.to<int64_t>();
  if (min && value < *min) fail(OY_INVALID_ARGUMENT, "{} is below the minimum of {}", size, *min);
  if (max && value > *max) fail(OY_INVALID_ARGUMENT, "{} is above the maximum of {}", size, *max);
}

void constrain_size(const Operators& ops, const Scalar& size, optional<int64_t> min,
                    optional<int64_t> max) {
  constrain_range(ops, size, min.value_or(0), max);
}

}  // namespace

void register_metadata(const Registrars& registrars) {
  const auto& queries = registrars.implicit_autograd;
  queries.kernel("sym_size.int", size);
  queries.kernel("sym_stride.int", stride);
  queries.kernel("sym_numel", numel);
  queries.kernel("sym_storage_offset", storage_offset);
  queries.kernel("sym_is_contiguous", is_contiguous);
  const auto& kernels = registrars.explicit_autograd;
  kernels.kernel("resize_", resize);
  kernels.kernel("detach_", detach);
  kernels.kernel("_assert_tensor_metadata", assert_metadata);
  kernels.kernel("_assert_scalar", assert_scalar);
  kernels.kernel("_assert_async", assert_nonzero);
  kernels.kernel("_assert_async.msg", assert_element);
  kernels.kernel("sym_constrain_range", constrain_range);
  kernels.kernel("sym_constrain_range_for_size", constrain_size);
}

}  // namespace opyard::aten::movement
