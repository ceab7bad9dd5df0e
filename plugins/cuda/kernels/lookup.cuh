// What the kernels that gather and scatter share: following an index, and moving what it names.
#pragma once

#include "cuda/kernels/access.cuh"
#include "cuda/kernels/indexing.hpp"

namespace opyard::cuda::kernels {

__device__ __forceinline__ int64_t index_at(const Lookup& lookup, int64_t at) {
  const void* indices = lookup.indices.data;
  return lookup.indices.dtype == DType::Int64 ? static_cast<const int64_t*>(indices)[at]
                                              : static_cast<const int32_t*>(indices)[at];
}

// `base` and the offset that an index stands for, or kNowhere for a bad index.
__device__ __forceinline__ int64_t offset_of(const Lookup& lookup, int64_t index, int64_t base) {
  const int64_t place = lookup.wraps && index < 0 ? index + lookup.size : index;
  const bool is_inside = static_cast<uint64_t>(place) < static_cast<uint64_t>(lookup.size);
  return is_inside ? base + place * lookup.stride : kNowhere;
}

// The same for the index at `at`, which this reports if it is bad.
__device__ __forceinline__ int64_t follow(const Lookup& lookup, int64_t at, int64_t base) {
  const int64_t index = index_at(lookup, at);
  const int64_t offset = offset_of(lookup, index, base);
  BadIndex* record = lookup.report.record;
  // One thread of each call gets to describe its index.
  if (offset == kNowhere && record != nullptr &&
      atomicExch(&record->call, lookup.report.call) != lookup.report.call) {
    record->index = index;
    record->dim = lookup.dim;
    record->size = lookup.size;
  }
  return offset;
}

// Moves neighbouring elements between arrays of one dtype, with one load and one store.
class Units {
 public:
  Units(const Array& to, const Array& from, int unit_bytes)
      : to_(static_cast<char*>(to.data)),
        from_(static_cast<const char*>(from.data)),
        element_bytes_(static_cast<int>(element_size(to.dtype))),
        unit_bytes_(unit_bytes) {}

  // The offsets count elements. From nowhere come zeros.
  __device__ __forceinline__ void move(int64_t to, int64_t from) const {
    if (unit_bytes_ == sizeof(uint4)) return move_as<uint4>(to, from);
    if (unit_bytes_ == sizeof(uint32_t)) return move_as<uint32_t>(to, from);
    if (unit_bytes_ == sizeof(uint16_t)) return move_as<uint16_t>(to, from);
    if (unit_bytes_ == sizeof(uint64_t)) return move_as<uint64_t>(to, from);
    move_as<uint8_t>(to, from);
  }

 private:
  template <class Unit>
  __device__ __forceinline__ void move_as(int64_t to, int64_t from) const {
    Unit unit{};
    if (from != kNowhere) unit = *reinterpret_cast<const Unit*>(from_ + from * element_bytes_);
    *reinterpret_cast<Unit*>(to_ + to * element_bytes_) = unit;
  }

  char* to_;
  const char* from_;
  int element_bytes_;
  int unit_bytes_;
};

}  // namespace opyard::cuda::kernels
