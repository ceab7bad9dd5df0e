// Tensors as the kernels over images take them. `rank` counts the spatial dimensions.
#pragma once

#include "cuda/cuda.hpp"
#include "cuda/kernels/images.hpp"

namespace opyard::cuda {

// Of a result, which is contiguous or has its channels last.
kernels::Grid grid_of(const Tensor& out, size_t rank);

kernels::Sliding sliding_over(const Tensor& in, size_t rank, const common::rules::Axes& axes,
                              const Tensor& out);

// Between images and their contiguous columns.
void unfold(const Queue& queue, const Tensor& columns, const Tensor& images, size_t rank,
            const common::rules::Axes& axes);
void overlay(const Queue& queue, const Tensor& images, const Tensor& columns, size_t rank,
             const common::rules::Axes& axes, const kernels::Array& bias);

}  // namespace opyard::cuda
