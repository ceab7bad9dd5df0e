// Small things that the parts of the runner do with tensors.
#pragma once

#include <opyard/cxx/tensor.hpp>

#include "core/support/abi.hpp"
#include "core/tensor/value.hpp"

namespace opyard::core::graph {

inline Value boxed(Tensor tensor) { return Value::adopt(oy_value_tensor(tensor.release())); }

// The stride of a dimension of one element does not count.
inline bool has_strides(const Tensor& tensor, IntList strides) {
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    if (tensor.sizes()[dim] > 1 && tensor.strides()[dim] != strides[dim]) return false;
  }
  return true;
}

inline Tensor meta_tensor(IntList sizes, DType dtype, IntList strides) {
  oy_tensor_spec spec = Tensor::describe(sizes, dtype, strides);
  spec.device = to_c(Device::meta());
  return Tensor::create(&kHost, spec);
}

}  // namespace opyard::core::graph
