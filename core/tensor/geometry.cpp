#include "core/tensor/geometry.hpp"

#include <algorithm>
#include <opyard/cxx/types.hpp>

#include "core/support/abi.hpp"

namespace opyard::core {
namespace {

[[noreturn, gnu::cold, gnu::noinline]] void refuse(const oy_tensor_spec& spec,
                                                   const char* problem) {
  const auto count = static_cast<size_t>(spec.ndim);
  std::string rest;
  if (spec.strides != nullptr) {
    rest += ", strides " + opyard::to_string(IntList(spec.strides, count));
  }
  if (spec.storage_offset != 0) rest += fmt::format(", offset {}", spec.storage_offset);
  fail(OY_INVALID_ARGUMENT, "cannot make a tensor of shape {}{}: {}.",
       opyard::to_string(IntList(spec.sizes, count)), rest, problem);
}

[[noreturn, gnu::cold, gnu::noinline]] void refuse_dtype(oy_dtype dtype) {
  fail(OY_TYPE_MISMATCH, "cannot make a tensor of dtype {}: its elements are not whole bytes.",
       to_string(from_c(dtype)));
}

}  // namespace

Geometry measure(const oy_tensor_spec& spec) {
  if (spec.ndim < 0 || spec.ndim > OY_MAX_DIMS) [[unlikely]] {
    fail(OY_LIMIT_EXCEEDED, "a tensor has 0 to {} dimensions, not {}.", int{OY_MAX_DIMS},
         spec.ndim);
  }
  if (spec.ndim > 0) required(spec.sizes, "oy_tensor_spec.sizes");
  const int64_t element_bits = int64_t{spec.dtype.bits} * spec.dtype.lanes;
  if (element_bits == 0 || element_bits % 8 != 0) refuse_dtype(spec.dtype);
  if (spec.storage_offset < 0) refuse(spec, "the offset is negative");

  int64_t dense = 1;  // the stride of this dimension in a contiguous tensor
  int64_t last = spec.storage_offset;
  bool empty = false;
  bool contiguous = true;
  bool overflow = false;
  for (int32_t i = spec.ndim; i-- > 0;) {
    const int64_t size = spec.sizes[i];
    const int64_t stride = spec.strides != nullptr ? spec.strides[i] : dense;
    if (size < 0) refuse(spec, "a size is negative");
    if (stride < 0) refuse(spec, "a stride is negative");
    empty |= size == 0;
    if (size <= 1) continue;
    contiguous &= stride == dense;
    int64_t span = 0;
    if (__builtin_mul_overflow(size - 1, stride, &span) ||
        __builtin_add_overflow(last, span, &last)) {
      overflow = true;
    }
    if (__builtin_mul_overflow(dense, size, &dense)) refuse(spec, "it has too many elements");
  }

  const int64_t element_bytes = element_bits / 8;
  if (spec.layout != nullptr) [[unlikely]] {
    if (spec.storage_offset != 0 || spec.layout_bytes > size_t{INT64_MAX}) {
      refuse(spec, "one with a layout has no offset, and its layout_bytes must fit in 63 bits");
    }
    return {empty ? 0 : dense, static_cast<size_t>(element_bytes), spec.layout_bytes, false};
  }
  if (empty) return {0, static_cast<size_t>(element_bytes), 0, true};
  int64_t reach = 0;
  if (overflow || __builtin_add_overflow(last, 1, &reach) ||
      __builtin_mul_overflow(reach, element_bytes, &reach)) {
    refuse(spec, "its size in bytes does not fit in 63 bits");
  }
  return {dense, static_cast<size_t>(element_bytes), static_cast<size_t>(reach), contiguous};
}

bool may_overlap_itself(IntList sizes, IntList strides) {
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] <= 1) continue;
    // Each step must clear all the dimensions with smaller steps.
    int64_t room = strides[dim];
    for (size_t inner = 0; inner < sizes.size() && room > 0; ++inner) {
      if (sizes[inner] <= 1 || inner == dim || strides[inner] > strides[dim]) continue;
      int64_t span = 0;
      if (__builtin_mul_overflow(sizes[inner] - 1, strides[inner], &span)) return true;
      room -= span;
    }
    if (room <= 0) return true;
  }
  return false;
}

}  // namespace opyard::core
