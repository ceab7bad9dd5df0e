// Kernels in which a thread takes a pack of neighbouring elements: converting whole packs, and
// finding them in strided and broadcast tensors.
#pragma once

#include "cuda/kernels/access.cuh"
#include "cuda/kernels/narrow_walk.hpp"

namespace opyard::cuda::kernels {

// Two 16-bit floats in one register, which the GPU converts together.
template <class T>
struct Two {
  uint32_t bits;
};

// Elements as memory has them.
template <class T, int kLanes>
using Raw = std::conditional_t<common::ShortFloat<T> && kLanes % 2 == 0, Pack<Two<T>, kLanes / 2>,
                               Pack<T, kLanes>>;

template <int kLanes, class T>
__device__ __forceinline__ Raw<T, kLanes> load_raw(const T* first) {
  return *reinterpret_cast<const Raw<T, kLanes>*>(first);
}

template <class T, class Unit, int kUnits>
__device__ __forceinline__ void store_raw(T* first, const Pack<Unit, kUnits>& raw) {
  store_pack(reinterpret_cast<Unit*>(first), raw);
}

template <class To, class From, int kLanes>
__device__ __forceinline__ Pack<To, kLanes> unpack(const Pack<From, kLanes>& raw) {
  Pack<To, kLanes> values;
  OPYARD_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) values.lanes[lane] = as<To>(raw.lanes[lane]);
  return values;
}

template <class To, class From, int kPairs>
__device__ __forceinline__ Pack<To, 2 * kPairs> unpack(const Pack<Two<From>, kPairs>& raw) {
  Pack<To, 2 * kPairs> values;
  OPYARD_UNROLL
  for (int pair = 0; pair < kPairs; ++pair) {
    const uint32_t bits = raw.lanes[pair].bits;
    float2 both;
    if constexpr (std::is_same_v<From, BFloat16>) {
      both = {__uint_as_float(bits << 16U), __uint_as_float(bits & 0xFFFF'0000U)};
    } else {
      both = __half22float2(reinterpret_cast<const __half2&>(bits));
    }
    values.lanes[2 * pair] = as<To>(both.x);
    values.lanes[2 * pair + 1] = as<To>(both.y);
  }
  return values;
}

template <class To, class From, int kLanes>
__device__ __forceinline__ Raw<To, kLanes> pack_as(const Pack<From, kLanes>& values) {
  if constexpr (std::is_same_v<Raw<To, kLanes>, Pack<To, kLanes>>) {
    return unpack<To>(values);
  } else {
    Raw<To, kLanes> raw;
    OPYARD_UNROLL
    for (int pair = 0; pair < kLanes / 2; ++pair) {
      const float2 both = {as<float>(values.lanes[2 * pair]),
                           as<float>(values.lanes[2 * pair + 1])};
      if constexpr (std::is_same_v<To, BFloat16>) {
        const __nv_bfloat162 rounded = __float22bfloat162_rn(both);
        raw.lanes[pair].bits = reinterpret_cast<const uint32_t&>(rounded);
      } else {
        const __half2 rounded = __float22half2_rn(both);
        raw.lanes[pair].bits = reinterpret_cast<const uint32_t&>(rounded);
      }
    }
    return raw;
  }
}

template <class To, int kLanes, class T>
__device__ __forceinline__ Pack<To, kLanes> load_as(const T* first) {
  return unpack<To>(load_raw<kLanes>(first));
}

template <class T, class From, int kLanes>
__device__ __forceinline__ void store_as(T* first, const Pack<From, kLanes>& values) {
  store_raw(first, pack_as<T>(values));
}

// The pack of `make(lane)`.
template <int kLanes, class Make>
__device__ __forceinline__ auto pack_of(Make make) {
  Pack<decltype(make(0)), kLanes> pack;
  OPYARD_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) pack.lanes[lane] = make(lane);
  return pack;
}

template <int kLanes, class T>
__device__ __forceinline__ Pack<T, kLanes> repeated(T value) {
  return pack_of<kLanes>([&](int /*lane*/) { return value; });
}

// How a thread gets an operand's values for the lanes of its pack.
enum class Access : uint32_t {
  Absent,     // the array has no data
  Packed,     // as one aligned pack
  Repeated,   // as one element for all lanes
  Scattered,  // only one by one
};

template <size_t kOperands>
Access access_to(const Array& array, const Walk<kOperands>& walk, size_t operand, int lanes) {
  if (array.data == nullptr) return Access::Absent;
  const int64_t step = walk.axes[0].strides.of[operand];
  if (step == 0) return Access::Repeated;
  if (step != 1 || !is_aligned(array, lanes)) return Access::Scattered;
  for (int dim = 1; dim < walk.rank; ++dim) {
    if (walk.axes[dim].strides.of[operand] % lanes != 0) return Access::Scattered;
  }
  return Access::Packed;
}

// Gives each thread a pack. Where a walk of one axis ends in part of a pack, further threads get
// one element each.
template <size_t kOperands, int kLanes>
class PackedWalk {
 public:
  struct Place {
    typename NarrowWalk<kOperands, kFewAxes>::Offsets offsets;
    bool is_whole;
  };

  // Besides, the walk must be narrow, and no operand scattered.
  static bool suits(const Walk<kOperands>& walk) {
    return walk.rank == 1 || (walk.rank <= kFewAxes && walk.axes[0].size % kLanes == 0);
  }

  explicit PackedWalk(const Walk<kOperands>& walk)
      : packs_(walk, kLanes),
        threads_(packs_.count() + static_cast<uint32_t>(walk.count % kLanes)) {}

  OPYARD_ELEMENT uint32_t threads() const { return threads_; }

  __device__ __forceinline__ Place at(uint32_t thread) const {
    if (thread < packs_.count()) return {packs_.at(thread), true};
    const uint32_t element = packs_.count() * (kLanes - 1) + thread;
    auto offsets = packs_.outermost_strides();
    OPYARD_UNROLL
    for (int32_t& offset : offsets.of) offset = offset / kLanes * static_cast<int32_t>(element);
    return {offsets, false};
  }

 private:
  NarrowWalk<kOperands, kFewAxes> packs_;
  uint32_t threads_;
};

// An operand on its way from memory. A kernel starts all of its loads before it uses any, so that
// it waits for them once.
template <class T, int kLanes>
class Loading {
 public:
  // Without `is_whole`, only the first lane counts.
  __device__ __forceinline__ Loading(const void* data, int32_t offset, Access access,
                                     bool is_whole = true)
      : is_packed_(access == Access::Packed && is_whole), is_absent_(access == Access::Absent) {
    const T* first = static_cast<const T*>(data) + offset;
    if (is_packed_) {
      raw_ = load_raw<kLanes>(first);
    } else if (!is_absent_) {
      element_ = *first;
    }
  }

  template <class Value>
  __device__ __forceinline__ Pack<Value, kLanes> values_or(Value number) const {
    if (is_packed_) return unpack<Value>(raw_);
    return repeated<kLanes>(is_absent_ ? number : as<Value>(element_));
  }

 private:
  bool is_packed_;
  bool is_absent_;
  Raw<T, kLanes> raw_ = {};
  T element_ = {};
};

template <class T, class From, int kLanes>
__device__ __forceinline__ void store_as(T* first, const Pack<From, kLanes>& values,
                                         bool is_whole) {
  if (is_whole) return store_as(first, values);
  *first = as<T>(values.lanes[0]);
}

}  // namespace opyard::cuda::kernels
