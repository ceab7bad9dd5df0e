// Computing a result straight into the tensor in which its caller wants it.
#pragma once

#include <opyard/cxx/kernel.hpp>

namespace opyard::common {

// For a kernel that writes with any strides, and reads of each input only the element whose result
// it is about to write: the tensor on offer if that will do, and else an undefined one.
inline Tensor pointwise_destination(const Call& call, DType dtype, IntList sizes,
                                    Device device = Device::cpu()) {
  oy_tensor_spec wanted = Tensor::describe(sizes, dtype);
  wanted.device = to_c(device);
  return call.take_destination(&wanted, OY_DESTINATION_ANY_STRIDES | OY_DESTINATION_POINTWISE);
}

}  // namespace opyard::common
