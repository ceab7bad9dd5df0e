#include "operands.hpp"

#include <algorithm>
#include <cstring>

namespace opyard::opencl {
namespace {

// Whether stepping along `outer` is the same as going on along the walk's last dimension.
bool continues(const Walk& walk, const Axis& outer) {
  if (walk.rank == 0) return false;
  const int64_t size = walk.sizes[walk.rank - 1];
  return std::ranges::equal(walk.strides[walk.rank - 1], outer.strides,
                            [size](int64_t inner, int64_t next) { return inner * size == next; });
}

template <class T>
Number bits_of(T value) {
  Number number;
  std::memcpy(&number.bits, &value, sizeof value);
  return number;
}

std::optional<Scalar> host_scalar(const Tensor& tensor) {
  switch (tensor.dtype()) {
    case DType::Bool:
      return *static_cast<const uint8_t*>(tensor.data()) != 0;
    case DType::Int32:
      return tensor.values<int32_t>()[0];
    case DType::Int64:
      return tensor.values<int64_t>()[0];
    case DType::Float32:
      return tensor.values<float>()[0];
    case DType::Float64:
      return tensor.values<double>()[0];
    default:
      return std::nullopt;
  }
}

Source::Kind kind_of(DType dtype) {
  if (dtype == DType::Int32) return Source::kInt32;
  if (dtype == DType::Int64) return Source::kInt64;
  if (dtype == DType::Float16) return Source::kFloat16;
  if (dtype == DType::BFloat16) return Source::kBFloat16;
  if (dtype == DType::Bool) return Source::kBool;
  return dtype == DType::Float32 ? Source::kFloat32 : Source::kFloat64;
}

}  // namespace

std::optional<Walk> plan_walk(std::vector<Axis> axes, const PerOperand& offsets) {
  Walk walk;
  walk.offsets = offsets;
  if (std::ranges::any_of(axes, [](const Axis& axis) { return axis.size == 0; })) {
    axes = {{0, {}}};
  }
  std::ranges::sort(axes, {}, &Axis::strides);
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    walk.count *= axis.size;
    if (continues(walk, axis)) {
      walk.sizes[walk.rank - 1] *= axis.size;
      continue;
    }
    if (walk.rank == kMaxDims) return std::nullopt;
    walk.sizes[walk.rank] = axis.size;
    walk.strides[walk.rank++] = axis.strides;
  }
  if (walk.rank == 0) walk.sizes[walk.rank++] = 1;
  return walk;
}

std::optional<Number> to_number(const Scalar& value, DType dtype) {
  switch (dtype) {
    case DType::Bool:
      return bits_of(value.to<bool>());
    case DType::UInt8:
    case DType::Int8:
      return bits_of(static_cast<uint8_t>(value.to<int64_t>()));
    case DType::Int16:
      return bits_of(value.to<int16_t>());
    case DType::Int32:
      return bits_of(value.to<int32_t>());
    case DType::Int64:
      return bits_of(value.to<int64_t>());
    case DType::Float32:
      return bits_of(value.to<float>());
    case DType::Float64:
      return bits_of(value.to<double>());
    default:
      return std::nullopt;
  }
}

std::optional<Input> Input::as(DType dtype, const Tensor& tensor, const ComputeDevice& device) {
  // OpenCL leaves it to the device what a float becomes that the integer cannot hold.
  if (!device.computes_in(dtype) || (is_floating(tensor.dtype()) && !is_floating(dtype))) {
    return std::nullopt;
  }
  if (tensor.device().type == OY_DEVICE_CPU) {
    const std::optional<Scalar> value = host_scalar(tensor);
    if (!value) return std::nullopt;
    return Input(*to_number(*value, dtype));
  }
  const DType own = tensor.dtype();
  const bool is_narrow = own == DType::Float16 || own == DType::BFloat16 || own == DType::Bool;
  if (!is_narrow && !device.computes_in(own)) return std::nullopt;
  Input input(tensor);
  if (own != dtype) input.source_.kind = kind_of(own);
  return input;
}

int64_t Input::stride(int64_t negative_dim) const {
  if (tensor_ == nullptr || -negative_dim > tensor_->dim()) return 0;
  return tensor_->size(negative_dim) == 1 ? 0 : tensor_->stride(negative_dim);
}

}  // namespace opyard::opencl
