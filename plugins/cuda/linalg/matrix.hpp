// Matrix products, as the operators that are built on them ask for one.
#pragma once

#include "cuda/cuda.hpp"

namespace opyard::cuda {

// alpha * (left @ right) + beta * addend + bias, for two matrices or two batches of them.
struct Product {
  Tensor left;
  Tensor right;
  Scalar alpha = 1;
  Tensor addend{};  // optional, and broadcast; it may be the result itself
  Scalar beta = 1;
  Tensor bias{};  // optional: one contiguous row
};

// No size is 0, and the columns of `out` are neighbours.
void multiply(const Context& context, const Queue& queue, const Tensor& out,
              const Product& product);

// A view with the last two dimensions swapped.
Tensor transposed(const Tensor& matrices);

}  // namespace opyard::cuda
