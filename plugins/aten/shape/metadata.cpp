// Operators that read, check or change what a tensor is, and not its elements; and the other
// assertions that exported programs hold.
#include <opyard/autograd.h>

#include "aten/definer.hpp"
#include "common/factory/range.hpp"
#include "common/strides.hpp"

namespace opyard::aten {
namespace {

SymInt size_of(const Ops& /*ops*/, const Tensor& self, int64_t dim) { return self.sym_size(dim); }

SymInt stride_of(const Ops& /*ops*/, const Tensor& self, int64_t dim) {
  return self.sym_stride(dim);
}

SymInt numel(const Ops& /*ops*/, const Tensor& self) { return self.sym_numel(); }

SymInt storage_offset(const Ops& /*ops*/, const Tensor& self) { return self.sym_storage_offset(); }

bool is_contiguous(const Ops& /*ops*/, const Tensor& self, MemoryFormat format) {
  if (format == MemoryFormat::Preserve) return self.is_contiguous();
  return common::has_format<SymTensor>(self, format);
}

Tensor resize(const Ops& /*ops*/, const Tensor& self, SymIntList sizes,
              optional<MemoryFormat> format) {
  if (self.requires_grad())
    fail(OY_INVALID_ARGUMENT, "a tensor that requires grad cannot be resized");
  common::check_sizes(sizes);
  if (format || !common::known_same(sizes, self.sym_sizes())) {
    self.resize(sizes, common::format_strides(sizes, format.value_or(MemoryFormat::Contiguous)));
  }
  return self;
}

Tensor detach_in_place(const Ops& /*ops*/, const Tensor& self) {
  if (!self.requires_grad()) return self;
  const oy_autograd_api& autograd = *self.host()->autograd;
  if (const char* maker = autograd.made_by(self.get())) {
    fail(OY_NOT_IMPLEMENTED, "a result of {} cannot lose its history in place: use aten::detach",
         maker);
  }
  check(autograd.set_requires_grad(self.get(), 0));
  return self;
}

void assert_metadata(const Ops& /*ops*/, const Tensor& tensor, optional<SymIntList> sizes,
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
  rules::check_options(layout, nullopt);
}

void assert_scalar(const Ops& /*ops*/, const Scalar& truth, std::string_view message) {
  if (!truth.to<bool>()) {
    fail(OY_INVALID_ARGUMENT, "{}", message.empty() ? "the assertion failed" : message);
  }
}

void assert_element(const Ops& ops, const Tensor& self, std::string_view message) {
  if (self.sym_numel() != 1) {
    fail(OY_INVALID_ARGUMENT, "the shape is {}, but an assertion needs exactly one element",
         self.sym_sizes());
  }
  if (has_data(self)) assert_scalar(ops, ops.local_scalar.call<Scalar>(self), message);
}

void assert_nonzero(const Ops& ops, const Tensor& self) {
  assert_element(ops, self, "the assertion failed: the tensor's element is 0");
}

void constrain_range(const Ops& /*ops*/, const Scalar& size, optional<int64_t> min,
                     optional<int64_t> max) {
  if (size.is_float()) fail(OY_TYPE_MISMATCH, "'size' is {}, but must be an integer", size);
  const auto value = size.to<int64_t>();
  if (min && value < *min) fail(OY_INVALID_ARGUMENT, "{} is below the minimum of {}", size, *min);
  if (max && value > *max) fail(OY_INVALID_ARGUMENT, "{} is above the maximum of {}", size, *max);
}

void constrain_size(const Ops& ops, const Scalar& size, optional<int64_t> min,
                    optional<int64_t> max) {
  constrain_range(ops, size, min.value_or(0), max);
}

}  // namespace

void define_metadata(const Definer& define) {
  define.implicit("sym_size.int(Tensor self, int dim) -> SymInt", size_of);
  define.implicit("sym_stride.int(Tensor self, int dim) -> SymInt", stride_of);
  define.implicit("sym_numel(Tensor self) -> SymInt", numel);
  define.implicit("sym_storage_offset(Tensor self) -> SymInt", storage_offset);
  define.implicit("sym_is_contiguous(Tensor self, MemoryFormat memory_format=0) -> SymBool",
                  is_contiguous);

  define.composite(
      "resize_(Tensor(a!) self, SymInt[] size, *, MemoryFormat? memory_format=None) -> Tensor(a!)",
      resize, kInPlaceView | kNoGradient);
  define.composite("detach_(Tensor(a!) self) -> Tensor(a!)", detach_in_place,
                   kInPlaceView | kNoGradient);

  define.composite(
      "_assert_tensor_metadata(Tensor a, SymInt[]? size=None, SymInt[]? stride=None, "
      "ScalarType? dtype=None, *, Device? device=None, Layout? layout=None) -> ()",
      assert_metadata, kNoGradient);
  define.composite("_assert_scalar(Scalar self, str assert_msg) -> ()", assert_scalar);
  define.composite("_assert_async(Tensor self) -> ()", assert_nonzero, kNoGradient);
  define.composite("_assert_async.msg(Tensor self, str assert_msg) -> ()", assert_element,
                   kNoGradient);
  define.composite("sym_constrain_range(Scalar size, *, int? min=None, int? max=None) -> ()",
                   constrain_range);
  define.composite(
      "sym_constrain_range_for_size(Scalar size, *, int? min=None, int? max=None) -> ()",
      constrain_size);
}

}  // namespace opyard::aten
