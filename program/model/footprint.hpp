// Which places of a storage a tensor's elements take up.
#pragma once

#include <opyard/cxx/tensor.hpp>

#include "core/tensor/geometry.hpp"

namespace opyard::core::graph {

// In elements, from the first to just past the last. Throws for what no tensor could have.
inline int64_t reach_of(IntList sizes, IntList strides) {
  return static_cast<int64_t>(measure(Tensor::describe(sizes, DType::UInt8, strides)).reach);
}

// Whether `test(place)` holds for any element, where the first lies at `offset`.
template <class Test>
bool any_place(IntList sizes, IntList strides, int64_t offset, const Test& test) {
  if (sizes.empty()) return test(offset);
  const int64_t count = strides[0] == 0 && sizes[0] > 1 ? 1 : sizes[0];
  for (int64_t i = 0; i < count; ++i) {
    if (any_place(sizes.subspan(1), strides.subspan(1), offset + i * strides[0], test)) return true;
  }
  return false;
}

}  // namespace opyard::core::graph
