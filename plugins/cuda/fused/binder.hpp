// Fused operators whose shapes and gradient are those of their patterns.
#pragma once

#include <opyard/pattern.hpp>
#include <string>
#include <vector>

#include "cuda/cuda.hpp"

namespace opyard::cuda::fused {

class Binder {
 public:
  Binder(const Library& library, const std::shared_ptr<const Context>& context)
      : library_(library),
        kernels_(library, context, key::CUDA,
                 {.dtypes = {DType::Float16, DType::BFloat16, DType::Float32, DType::Float64},
                  .flags = OY_KERNEL_HOST_SCALARS}) {}

  // The patterns all mean the same. Where the kernel declines, their own calls run.
  template <class Kernel>
  void bind(const std::string& schema, const std::vector<std::string>& patterns, Kernel* kernel,
            Source source = Source()) const {
    const std::string name = schema.substr(0, schema.find('('));
    for (const std::string& pattern : patterns) {
      bind_pattern_to_op(library_, &pattern == patterns.data() ? schema : name, pattern, {},
                         source);
    }
    kernels_.kernel(name.c_str(), kernel, source);
  }

 private:
  Library library_;
  Registrar kernels_;
};

// Whether both are on the GPU, and have one floating-point dtype.
inline bool are_alike(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && is_floating(a.dtype()) && !is_on_cpu(a) && !is_on_cpu(b);
}

// Whether a pattern that computes in float32, and then converts to `dtype`, loses nothing of the
// tensor on the way there and ends in the tensor's own dtype.
inline bool is_widened(const Tensor& tensor, DType dtype) {
  return tensor.dtype() == dtype && dtype != DType::Float64;
}

}  // namespace opyard::cuda::fused
