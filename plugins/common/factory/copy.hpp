// The checks of operators that write to an argument, or read one element of it.
#pragma once

#include "common/dims.hpp"
#include "common/dtypes.hpp"
#include "common/strides.hpp"

namespace opyard::common::rules {

template <class T>
void check_writable_elements(const char* name, const T& tensor) {
  if (has_no_elements(tensor.sizes())) return;
  for (size_t dim = 0; dim < tensor.sizes().size(); ++dim) {
    if (known_equal(tensor.strides()[dim], 0) && tensor.sizes()[dim] > 1) {
      fail(OY_INVALID_ARGUMENT,
           "cannot write to '{}': with shape {} and strides {}, several of its elements share one "
           "place in memory. Clone it first",
           name, tensor.sizes(), tensor.strides());
    }
  }
}

template <class T>
void check_copy(const T& self, const T& src) {
  if (!broadcasts_to(src.sizes(), self.sizes())) {
    fail(OY_INVALID_ARGUMENT, "'src' has shape {}, which does not broadcast to the {} of 'self'",
         src.sizes(), self.sizes());
  }
  check_writable_elements("self", self);
}

// For tensors that are not the same, but whose spans of memory meet. With gaps they may only
// interleave, like two columns of a matrix.
inline void check_may_interleave(const Tensor& self, const Tensor& src) {
  if (is_dense(self) && is_dense(src)) {
    fail(OY_INVALID_ARGUMENT,
         "'self' (shape {}, strides {}) and 'src' (shape {}, strides {}) overlap in memory: clone "
         "'src' first",
         self.sizes(), self.strides(), src.sizes(), src.strides());
  }
}

template <class T>
void check_fill(const T& self, const Scalar& value) {
  check_fits("value", value, self.dtype());
}

template <class T>
void check_has_element(const T& self) {
  if (has_no_elements(self.sizes())) {
    fail(OY_INVALID_ARGUMENT, "a tensor of shape {} has no element to read", self.sizes());
  }
}

}  // namespace opyard::common::rules
