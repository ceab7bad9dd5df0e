// Where a kernel puts its result: in the tensor on offer (see common/offer.hpp), or in a new one.
#pragma once

#include <opyard/cxx/kernel.hpp>

#include "common/output.hpp"

namespace opyard::cpu {

// For oy_plugin.extension.
const void* find_extension(void* state, const char* name, uint32_t revision);

// A tensor with just that layout, which shares no memory with the call's arguments.
Tensor result_for(const Call& call, DType dtype, Sizes sizes, Sizes strides);

template <class Size>
Tensor result_for(const Call& call, const common::Output<Size>& output) {
  return result_for(call, output.dtype, output.sizes, output.strides);
}

// For a kernel that writes with any strides, and reads of each input only the element whose result
// it is about to write: the tensor on offer if that will do, and else an undefined one.
Tensor pointwise_destination(const Call& call, DType dtype, IntList sizes);

}  // namespace opyard::cpu
