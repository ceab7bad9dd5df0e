// What follows a convolution or a linear layer, in one pass over its result.
#pragma once

#include "common/patterns/activation.hpp"
#include "cuda/kernels/kernels.hpp"

namespace opyard::cuda::kernels {

// The rows of the float32 array that turns x into (x - centre) * scale + shift for each channel.
enum Term : uint8_t { kCentre, kScale, kShift, kTerms };

// For a bias, followed by a batch norm. An array without data is one that is not given.
struct ChannelTerms {
  float* terms;
  int64_t channels;
  Array bias, weight, shift, mean, variance;
  double eps;
};
void prepare_terms(const Queue& queue, const ChannelTerms& job);

// out = activation(terms(out) + residual), in float32. `out` is [count / channels / inner,
// channels, inner], and `residual` lies as it does.
struct Finish {
  Array out;
  int64_t count;
  common::Activation activation;
  const void* residual = nullptr;
  const float* terms = nullptr;
  int64_t channels = 1;
  int64_t inner = 1;
};
void finish(const Queue& queue, const Finish& job);

}  // namespace opyard::cuda::kernels
