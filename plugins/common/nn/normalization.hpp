// Layer, group and batch normalisation. The results of each are the normalised input, the means,
// and the reciprocals of the standard deviations.
#pragma once

#include <optional>

#include "common/output.hpp"

namespace opyard::common::rules {

using OptionalTensor = std::optional<Tensor>;

// (input - mean) / sqrt(variance + eps) * weight + bias
struct Normalization {
  const Tensor* input;
  const Tensor* weight;  // these two may be null
  const Tensor* bias;
  double eps;
  std::array<Output<SymInt>, 3> results;

  const std::array<Output<SymInt>, 3>& outputs() const { return results; }
};

// Over the last dimensions, which hold `length` elements.
struct LayerNorm : Normalization {
  SymInt length;
};

// Over each group of channels, for an input that is seen as [batch, channels, rest].
struct GroupNorm : Normalization {
  SymInt channels;
  SymInt rest;
  int64_t groups;
};

// Over all but dimension 1. Training measures the input, and moves the running statistics towards
// it if there are any. Otherwise those are used, and the last two results are empty.
struct BatchNorm : Normalization {
  const Tensor* running_mean;
  const Tensor* running_var;
  bool training;
  double momentum;
};

// That `input` ends in `normalized_shape`, and that the others have it.
void check_normalized_shape(const Tensor& input, SymIntList normalized_shape,
                            const OptionalTensor& weight, const OptionalTensor& bias);

LayerNorm layer_norm(const Tensor& input, SymIntList normalized_shape, const OptionalTensor& weight,
                     const OptionalTensor& bias, double eps);

GroupNorm group_norm(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                     SymInt batch, SymInt channels, SymInt rest, int64_t groups, double eps);

BatchNorm batch_norm(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                     const Tensor& running_mean, const Tensor& running_var, bool training,
                     double momentum, double eps);
BatchNorm batch_norm_no_stats(const Tensor& input, const OptionalTensor& weight,
                              const OptionalTensor& bias, bool training, double momentum,
                              double eps);
BatchNorm batch_norm_no_training(const Tensor& input, const OptionalTensor& weight,
                                 const OptionalTensor& bias, const Tensor& running_mean,
                                 const Tensor& running_var, double momentum, double eps);

template <class Registrar>
void plan_normalization(const Registrar& kernels) {
  kernels.planned("native_layer_norm", layer_norm);
  kernels.planned("native_group_norm", group_norm);
  kernels.planned("_native_batch_norm_legit", batch_norm);
  kernels.planned("_native_batch_norm_legit.no_stats", batch_norm_no_stats);
  kernels.planned("_native_batch_norm_legit_no_training", batch_norm_no_training);
}

}  // namespace opyard::common::rules
