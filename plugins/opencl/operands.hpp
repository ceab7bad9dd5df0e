// Tensors and numbers as the kernels take them. kernels.cl has the device's side of each struct.
#pragma once

#include <array>
#include <optional>
#include <opyard/cxx/tensor.hpp>
#include <vector>

#include "device.hpp"

namespace opyard::opencl {

inline constexpr size_t kMaxDims = 8;

// One number for each of up to three tensors that are walked together.
using PerOperand = std::array<int64_t, 3>;

struct Axis {
  int64_t size;
  PerOperand strides;
};

// The innermost dimension comes first.
struct Walk {
  int64_t count = 1;
  int64_t rank = 0;
  std::array<int64_t, kMaxDims> sizes{};
  std::array<PerOperand, kMaxDims> strides{};
  PerOperand offsets{};
};

// Follows the first operand through memory, and merges the axes that it can. Empty if more than
// kMaxDims remain.
std::optional<Walk> plan_walk(std::vector<Axis> axes, const PerOperand& offsets);

// An element of any type, in the first bytes.
struct Number {
  uint64_t bits = 0;
};

// Empty for a dtype that C++ has no type for. An integer dtype must be able to hold a float.
std::optional<Number> to_number(const Scalar& value, DType dtype);

// Where a kernel gets an input's elements, and from what it converts them.
struct Source {
  enum Kind : int64_t {
    kNumber,
    kSame,
    kInt32,
    kInt64,
    kFloat32,
    kFloat64,
    kFloat16,
    kBFloat16,
    kBool
  };

  Kind kind = kNumber;
  Number number;
};

// Null for a tensor without elements, which OpenCL accepts as an argument.
inline cl_mem buffer_of(const Tensor& tensor) {
  return static_cast<cl_mem>(tensor.get()->storage->base);
}

// A tensor on the device, which it borrows, or one number for all elements.
class Input {
 public:
  Input() = default;
  explicit Input(Number number) : source_{Source::kNumber, number} {}
  // Read as it is.
  explicit Input(const Tensor& tensor) : tensor_(&tensor), source_{Source::kSame, {}} {}

  // Converted to `dtype`; a 0-dimensional CPU tensor becomes a number. Empty if the kernels cannot.
  static std::optional<Input> as(DType dtype, const Tensor& tensor, const ComputeDevice& device);

  const Source& source() const { return source_; }
  cl_mem buffer() const { return tensor_ != nullptr ? buffer_of(*tensor_) : nullptr; }
  int64_t offset() const { return tensor_ != nullptr ? tensor_->storage_offset() : 0; }
  // Of a dimension counted from the end, as broadcasting aligns them: 0 where it is repeated.
  int64_t stride(int64_t negative_dim) const;

 private:
  const Tensor* tensor_ = nullptr;
  Source source_;
};

}  // namespace opyard::opencl
