#include "aten/ops.hpp"

#include <string>

#include "common/strides.hpp"

namespace opyard::aten {
namespace {

void check_has_data(const char* name, const Tensor& tensor) {
  if (has_data(tensor)) return;
  fail(OY_DATA_DEPENDENT, "the result depends on the values of '{}', which has no data", name);
}

}  // namespace

Ops::Ops(RuntimeRef runtime) : runtime(runtime) {}

Operator Ops::find(const char* name) const { return runtime.handle(std::string("aten::") + name); }

Tensor Ops::as(const Tensor& tensor, DType dtype) const {
  return tensor.dtype() == dtype ? tensor : to_copy(tensor, dtype);
}

Tensor Ops::widened(const Tensor& tensor) const {
  return as(tensor, common::arithmetic_dtype(tensor.dtype()));
}

Tensor Ops::flattened(const Tensor& tensor) const {
  return reshape(tensor, Sizes{tensor.sym_numel()});
}

Tensor Ops::number(const Scalar& value) const { return wrap_number(runtime.host(), value); }

Scalar Ops::number_in(const char* name, const Tensor& tensor) const {
  if (tensor.dim() != 0) {
    fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but must be 0-dimensional", name,
         tensor.sym_sizes());
  }
  check_has_data(name, tensor);
  return local_scalar.call<Scalar>(tensor);
}

std::vector<int64_t> Ops::integers_in(const char* name, const Tensor& tensor) const {
  if (common::kind_of(tensor.dtype()) != common::kIntegers) {
    fail(OY_TYPE_MISMATCH, "'{}' is {}, but must hold integers", name, tensor.dtype());
  }
  check_has_data(name, tensor);
  const Tensor here = contiguous(to_copy(tensor, DType::Int64, nullopt, Device::cpu()));
  const std::span<const int64_t> values = here.values<int64_t>();
  return {values.begin(), values.end()};
}

Scalar number_for(const Ops& ops, const char* name, const Tensor& tensor) {
  return has_data(tensor) || tensor.dim() != 0 ? ops.number_in(name, tensor) : Scalar(0);
}

Tensor in_format(const Ops& ops, const Tensor& tensor, MemoryFormat format) {
  const SymDims strides = common::format_strides(tensor.sym_sizes(), format);
  return common::known_same(tensor.sym_strides(), strides) ? tensor : ops.clone(tensor, format);
}

Tensor copied_as(const Ops& ops, const Tensor& view, SymIntList sizes) {
  return ops.unsafe_view(ops.clone(view, MemoryFormat::Contiguous), sizes);
}

}  // namespace opyard::aten
