// Pooling, by sliding windows or adaptive ones.
#pragma once

#include <optional>

#include "common/nn/window.hpp"

namespace opyard::common::rules {

enum class Pool { Max, Average };

struct Pooling {
  const Tensor* self;
  Pool pool;
  size_t rank;
  SymAxes axes;
  // Window `o` is from floor(o * input / output) to ceil((o + 1) * input / output).
  bool is_adaptive = false;
  // An average is divided by `divisor`, or else by the size of the window with or without padding.
  bool counts_padding = false;
  std::optional<int64_t> divisor;
  Output<SymInt> result;

  const Output<SymInt>& output() const { return result; }
  // Of each maximum, within its channel.
  Output<SymInt> indices() const { return {DType::Int64, result.sizes, result.strides}; }
};

// These three are for a `kRank` of 2 or 3.
template <size_t kRank>
Pooling max_pool(const Tensor& self, IntList kernel_size, IntList stride, IntList padding,
                 IntList dilation, bool ceil_mode);
template <size_t kRank>
Pooling avg_pool(const Tensor& self, IntList kernel_size, IntList stride, IntList padding,
                 bool ceil_mode, bool count_include_pad, std::optional<int64_t> divisor_override);
template <size_t kRank, Pool kPool>
Pooling adaptive_pool(const Tensor& self, SymIntList output_size);

// Pooling for maxima, with their indices as a second result.
struct PoolingWithIndices {
  Pooling pooling;
  const Tensor* self = pooling.self;

  std::array<Output<SymInt>, 2> outputs() const { return {pooling.output(), pooling.indices()}; }
};

template <auto kRule>
struct WithIndices;

template <class... Args, Pooling (*kRule)(Args...)>
struct WithIndices<kRule> {
  static PoolingWithIndices rule(Args... args) { return {kRule(args...)}; }
};

struct PoolingBackward {
  Pooling forward;
  const Tensor* grad;
  const Tensor* indices;  // null for an average

  Output<SymInt> output() const;
};

PoolingBackward max_pool2d_backward(const Tensor& grad_output, const Tensor& self,
                                    IntList kernel_size, IntList stride, IntList padding,
                                    IntList dilation, bool ceil_mode, const Tensor& indices);
PoolingBackward avg_pool2d_backward(const Tensor& grad_output, const Tensor& self,
                                    IntList kernel_size, IntList stride, IntList padding,
                                    bool ceil_mode, bool count_include_pad,
                                    std::optional<int64_t> divisor_override);
PoolingBackward adaptive_avg_pool2d_backward(const Tensor& grad_output, const Tensor& self);

template <class Registrar>
void plan_pooling(const Registrar& kernels) {
  // aten has composites for the first two, which also find the indices.
  kernels.planned("max_pool2d", max_pool<2>);
  kernels.planned("max_pool3d", max_pool<3>);
  kernels.planned("max_pool2d_with_indices", WithIndices<max_pool<2>>::rule);
  kernels.planned("max_pool3d_with_indices", WithIndices<max_pool<3>>::rule);
  kernels.planned("adaptive_max_pool2d", WithIndices<adaptive_pool<2, Pool::Max>>::rule);
  kernels.planned("adaptive_max_pool3d", WithIndices<adaptive_pool<3, Pool::Max>>::rule);
  kernels.planned("avg_pool2d", avg_pool<2>);
  kernels.planned("avg_pool3d", avg_pool<3>);
  kernels.planned("_adaptive_avg_pool2d", adaptive_pool<2, Pool::Average>);
  kernels.planned("_adaptive_avg_pool3d", adaptive_pool<3, Pool::Average>);
  kernels.planned("max_pool2d_with_indices_backward", max_pool2d_backward);
  kernels.planned("avg_pool2d_backward", avg_pool2d_backward);
  kernels.planned("_adaptive_avg_pool2d_backward", adaptive_avg_pool2d_backward);
}

}  // namespace opyard::common::rules
