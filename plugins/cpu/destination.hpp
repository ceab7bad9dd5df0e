// Where a kernel puts its result: in the tensor on offer, or in a new one.
#pragma once

#include <opyard/cxx/kernel.hpp>

#include "common/destination.hpp"
#include "common/output.hpp"

namespace opyard::cpu {

using common::pointwise_destination;

// A tensor with just that layout, which shares no memory with the call's arguments.
inline Tensor result_for(const Call& call, DType dtype, Sizes sizes, Sizes strides) {
  const oy_tensor_spec wanted = Tensor::describe(sizes, dtype, strides);
  Tensor destination = call.take_destination(&wanted);
  return destination.defined() ? std::move(destination) : Tensor::create(call.host(), wanted);
}

template <class Size>
Tensor result_for(const Call& call, const common::Output<Size>& output) {
  return result_for(call, output.dtype, output.sizes, output.strides);
}

}  // namespace opyard::cpu
