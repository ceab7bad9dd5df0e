// Reading and writing elements on the device: one at a time in any dtype, or 16 bytes at a time.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <algorithm>

#include "common/convert.hpp"
#include "common/dtypes.hpp"
#include "cuda/kernels/kernels.hpp"

// A loop over a pack must be unrolled, or the pack moves from registers to memory.
#ifdef __CUDA_ARCH__
#define OPYARD_UNROLL _Pragma("unroll")
#else
#define OPYARD_UNROLL
#endif

namespace opyard::cuda::kernels {

using common::BFloat16;
using common::Half;

// A bool as memory holds it: foreign memory may have other values than 0 and 1.
struct Truth {
  uint8_t byte;
};

template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, Truth, T>;

template <class T>
using Arithmetic = std::conditional_t<common::ShortFloat<T>, float, T>;

// Three types do for all, where a kernel for each dtype would gain little.
template <class T>
using Accumulator = std::conditional_t<std::is_integral_v<T>, int64_t, Arithmetic<T>>;

template <class T>
inline constexpr unsigned kKindOf = common::kind_of(dtype_of<T>);

// common::convert, for what is stored too, and by the GPU's own instructions for 16-bit floats.
template <class To, class From>
__device__ __forceinline__ To as(From value) {
  if constexpr (std::is_same_v<From, Truth>) {
    return as<To>(value.byte != 0);
  } else if constexpr (std::is_same_v<To, Truth>) {
    return {static_cast<uint8_t>(as<bool>(value))};
  } else if constexpr (std::is_same_v<From, Half> && !std::is_same_v<To, Half>) {
    return as<To>(__half2float(__ushort_as_half(value.bits)));
  } else if constexpr (std::is_same_v<To, Half> && !std::is_same_v<From, Half>) {
    return {__half_as_ushort(__float2half_rn(as<float>(value)))};
  } else if constexpr (std::is_same_v<To, BFloat16> && !std::is_same_v<From, BFloat16>) {
    return {__bfloat16_as_ushort(__float2bfloat16_rn(as<float>(value)))};
  } else {
    return common::convert<To>(value);
  }
}

// Calls `visit(T{})` for the stored type of a dtype, which is of one of those kinds. All threads
// take the same branch, so it costs little.
template <unsigned kKinds, class Visit>
__device__ __forceinline__ void with_stored_type(DType dtype, Visit visit) {
  if constexpr ((kKinds & common::kFloats) != 0) {
    if (dtype == DType::Float32) return visit(float{});
    if (dtype == DType::Float16) return visit(Half{});
    if (dtype == DType::BFloat16) return visit(BFloat16{});
    if (dtype == DType::Float64) return visit(double{});
  }
  if constexpr ((kKinds & common::kIntegers) != 0) {
    if (dtype == DType::Int64) return visit(int64_t{});
    if (dtype == DType::Int32) return visit(int32_t{});
    if (dtype == DType::Int16) return visit(int16_t{});
    if (dtype == DType::Int8) return visit(int8_t{});
    if (dtype == DType::UInt8) return visit(uint8_t{});
  }
  if constexpr ((kKinds & common::kBool) != 0) {
    if (dtype == DType::Bool) return visit(Truth{});
  }
}

template <class T, unsigned kKinds = common::kAllKinds>
__device__ __forceinline__ T load(const Array& array, int64_t offset) {
  T value{};
  with_stored_type<kKinds>(array.dtype, [&](auto stored) {
    value = as<T>(static_cast<const decltype(stored)*>(array.data)[offset]);
  });
  return value;
}

// The kinds of dtype whose accumulator is like T.
template <class T>
inline constexpr unsigned kKindsLike =
    std::is_integral_v<T> ? common::kBool | common::kIntegers : unsigned{common::kFloats};

template <class T>
__device__ __forceinline__ void store(const Array& array, int64_t offset, T value) {
  with_stored_type<kKindsLike<T>>(array.dtype, [&](auto stored) {
    static_cast<decltype(stored)*>(array.data)[offset] = as<decltype(stored)>(value);
  });
}

// The offset of an element that does not exist.
inline constexpr int64_t kNowhere = -1;

// Between arrays of one dtype. From nowhere comes a zero.
__device__ __forceinline__ void copy_element(const Array& to, int64_t to_offset, const Array& from,
                                             int64_t from_offset) {
  with_stored_type<common::kAllKinds>(to.dtype, [&](auto value) {
    using T = decltype(value);
    if (from_offset != kNowhere) value = static_cast<const T*>(from.data)[from_offset];
    static_cast<T*>(to.data)[to_offset] = value;
  });
}

// Calls `visit(T{})` for the Accumulator of a dtype.
template <class Visit>
void with_accumulator_type(DType dtype, Visit visit) {
  if (dtype == DType::Float64) return visit(double{});
  return is_floating(dtype) ? visit(float{}) : visit(int64_t{});
}

// For a floating-point dtype.
template <class Visit>
void with_real_type(DType dtype, Visit visit) {
  return dtype == DType::Float64 ? visit(double{}) : visit(float{});
}

// Calls `visit(T{})` for the elements of a floating-point dtype.
template <class Visit>
void with_float_type(DType dtype, Visit visit) {
  if (dtype == DType::Float16) return visit(Half{});
  return dtype == DType::BFloat16 ? visit(BFloat16{}) : with_real_type(dtype, visit);
}

// From an array whose accumulator is like T.
template <class T>
__device__ __forceinline__ T load_like(const Array& array, int64_t offset) {
  return load<T, kKindsLike<T>>(array, offset);
}

inline constexpr size_t kPackBytes = 16;

template <class T>
inline constexpr int kLanesOf = kPackBytes / sizeof(T);

// Its alignment lets the compiler move it with one instruction.
template <class T, int kLanes>
struct alignas(sizeof(T) * kLanes < kPackBytes ? sizeof(T) * kLanes : kPackBytes) Pack {
  T lanes[kLanes];
};

template <int kLanes, class T>
__device__ __forceinline__ Pack<T, kLanes> load_pack(const T* first) {
  return *reinterpret_cast<const Pack<T, kLanes>*>(first);
}

template <int kLanes, class T>
__device__ __forceinline__ void store_pack(T* first, const Pack<T, kLanes>& pack) {
#ifdef __CUDA_ARCH__
  // nvcc splits some plain stores into lanes. This is the same store, in a form that it keeps.
  if constexpr (sizeof pack >= kPackBytes) {
    const auto words = common::same_bits<Pack<uint4, sizeof pack / kPackBytes>>(pack);
    auto* place = reinterpret_cast<uint4*>(first);
    OPYARD_UNROLL
    for (const uint4 word : words.lanes) __stwb(place++, word);
    return;
  }
#endif
  *reinterpret_cast<Pack<T, kLanes>*>(first) = pack;
}

// Whether packs of so many elements can be read from its start on.
inline bool is_aligned(const Array& array, size_t lanes = kPackBytes) {
  if (array.data == nullptr) return true;
  const size_t bytes = std::min(kPackBytes, lanes * element_size(array.dtype));
  return (reinterpret_cast<uintptr_t>(array.data) & (bytes - 1)) == 0;
}

}  // namespace opyard::cuda::kernels
