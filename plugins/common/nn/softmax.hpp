// Softmax along one dimension, and its gradient.
#pragma once

#include "common/dtypes.hpp"
#include "common/output.hpp"

namespace opyard::common::rules {

template <class T>
struct Softmax {
  DType dtype;
  const T* input;
  size_t dim;

  Output<SizeOf<T>> output() const { return {dtype, Dims<SizeOf<T>>(input->sizes()), {}}; }
};

template <class T>
Softmax<T> softmax(const T& self, int64_t dim, bool half_to_float) {
  const size_t along = wrap_dim(dim, self);
  check_kind(self.dtype(), kFloats);
  if (half_to_float && self.dtype() != DType::Float16) {
    fail(OY_TYPE_MISMATCH, "'half_to_float' needs a float16 input, but this one is {}",
         self.dtype());
  }
  return {half_to_float ? DType::Float32 : self.dtype(), &self, along};
}

// output * (grad - sum(grad * output, dim))
template <class T>
struct SoftmaxBackward {
  DType dtype;
  const T* grad;
  const T* probabilities;
  size_t dim;

  Output<SizeOf<T>> output() const { return {dtype, Dims<SizeOf<T>>(grad->sizes()), {}}; }
};

template <class T>
SoftmaxBackward<T> softmax_backward(const T& grad_output, const T& output, int64_t dim,
                                    DType input_dtype) {
  const size_t along = wrap_dim(dim, grad_output);
  if (!same(grad_output.sizes(), output.sizes())) {
    fail(OY_INVALID_ARGUMENT, "'grad_output' has shape {}, but must have the {} of 'output'",
         grad_output.sizes(), output.sizes());
  }
  if (grad_output.dtype() != output.dtype()) {
    fail(OY_TYPE_MISMATCH, "'grad_output' is {}, but must be {} like 'output'", grad_output.dtype(),
         output.dtype());
  }
  check_kind(output.dtype(), kFloats);
  const bool was_half_to_float = input_dtype == DType::Float16 && output.dtype() == DType::Float32;
  return {was_half_to_float ? input_dtype : output.dtype(), &grad_output, &output, along};
}

template <class T, class Registrar>
void plan_softmax(const Registrar& kernels) {
  kernels.planned("_softmax", softmax<T>);
  kernels.planned("_softmax_backward_data", softmax_backward<T>);
}

}  // namespace opyard::common::rules
