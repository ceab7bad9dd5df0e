// All that the plugin asks of oneDNN.
#pragma once

#include "common/nn/window.hpp"
#include "cpu/simd/loops.hpp"

namespace opyard::cpu::onednn {

// Whether it reads this matrix where it lies: row-major or column-major, with or without gaps.
bool reads(const Matrix& matrix, int64_t rows, int64_t columns);

// Whether this processor multiplies bfloat16 faster than float32.
bool has_bfloat16();

// For float32 or bfloat16 operands that it reads; the latter need an alpha of 1. The result is
// float32. The caller holds a Permit for those threads.
void multiply(const Gemm& gemm, DType operands, int threads);

struct ConvolutionShape {
  int64_t images;
  int64_t groups;
  int64_t input_channels;
  int64_t output_channels;
  common::rules::Axes axes;
  bool transposed;
  bool channels_last;  // of the input and the result, which are otherwise contiguous
};

// All are float32. The weight and the bias are contiguous, and the bias may be undefined.
struct ConvolutionTensors {
  const Tensor& input;
  const Tensor& weight;
  const Tensor& bias;
  const Tensor& out;
};

// False, with nothing written, if it has no fast code for this shape, or gets no Permit.
bool convolve(const ConvolutionShape& shape, const ConvolutionTensors& tensors, int threads);

}  // namespace opyard::cpu::onednn
