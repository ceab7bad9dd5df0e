// What the parts of the plugin offer each other.
#pragma once

#include <opyard/plugin.hpp>

#include "device.hpp"
#include "operands.hpp"
#include "process.hpp"

namespace opyard::opencl {

// Touches no OpenCL until its start(). The host owns it once it is offered.
oy_device_driver make_driver(const oy_host* host);

inline const Queue& queue_of(const Call& call) {
  refuse_in_forked_child();
  return Queue::of(call.stream());
}

// Stating them lets the host choose decompositions whose steps all stay on the device.
inline KernelOptions in_computed_dtypes() {
  return {.dtypes = {DType::Float32, DType::Float64, DType::Int32, DType::Int64}};
}

// `library` is bound to the namespace aten and to the device's key.
void register_pointwise(const Library& library);
void register_reductions(const Library& library);
void register_matrix(const Library& library);

// Enqueues a map_* kernel over the elements of `out`, to whose shape the inputs broadcast. False,
// with nothing done, if their layouts need more than kMaxDims dimensions.
bool map(const Queue& queue, const char* function, const Tensor& out, const Input& a,
         const Input& b = {}, Number parameter = {});

}  // namespace opyard::opencl
