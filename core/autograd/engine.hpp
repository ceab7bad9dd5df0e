// The backward pass. These are the entries of oy_autograd_api of the same names.
#pragma once

#include <opyard/autograd.h>

#include <opyard/cxx/tensor.hpp>
#include <span>
#include <vector>

namespace opyard::core {

void backward(oy_runtime* runtime, const oy_backward_pass& pass);
std::vector<Tensor> grad(oy_runtime* runtime, const oy_backward_pass& pass,
                         std::span<oy_tensor* const> inputs);

}  // namespace opyard::core
