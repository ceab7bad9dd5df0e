// Layer, group and batch normalisation, as three ways to cut a contiguous tensor into sets.
#include "common/rules/normalization.hpp"

#include <limits>

#include "cuda/kernels/normalization.hpp"
#include "cuda/lines.hpp"

namespace opyard::cuda {
namespace {

namespace rules = common::rules;

kernels::Normalization job_for(const rules::Normalization& plan, const Tensor& out,
                               const Tensor& input, const Parameter& weight,
                               const Parameter& bias) {
  return {array_of(out), array_of(input), weight.array(), bias.array(), plan.eps};
}

// `job` has its sets and what only a batch norm needs.
void measure_and_normalize(const Queue& queue, const rules::Normalization& plan,
                           kernels::Measure job, const Tensor& out, const Tensor& mean,
                           const Tensor& rstd) {
  const Tensor input = contiguous_as(queue, *plan.input, out.dtype());
  const Parameter weight(queue, plan.weight);
  const Parameter bias(queue, plan.bias);
  job.team = team_for(job.sets.pieces * job.sets.run, false);
  job.mean = array_of(mean);
  job.reciprocal_deviation = array_of(rstd);
  write_contiguous(queue, out, [&](const Tensor& result) {
    job.norm = job_for(plan, result, input, weight, bias);
    kernels::normalize(queue, job);
  });
}

void train(const Queue& queue, const rules::BatchNorm& plan, const Tensor& out, const Tensor& mean,
           const Tensor& rstd) {
  const int64_t channels = out.size(1);
  const int64_t run = out.numel() / out.size(0) / channels;
  const Parameter running_mean(queue, plan.running_mean);
  const Parameter running_variance(queue, plan.running_var);
  const kernels::Measure job{.sets = {.count = channels,
                                      .pieces = out.size(0),
                                      .run = run,
                                      .set_stride = run,
                                      .piece_stride = channels * run,
                                      .cycle = channels,
                                      .per_set = 1,
                                      .per_piece = 0},
                             .zeroes_flat_sets = true,
                             .running_mean = running_mean.array(),
                             .running_variance = running_variance.array(),
                             .momentum = plan.momentum};
  measure_and_normalize(queue, plan, job, out, mean, rstd);
  const auto write_back = [&](const Tensor* given, const Parameter& moved) {
    if (given != nullptr && !given->is_contiguous()) copy_elements(queue, *given, moved.tensor);
  };
  write_back(plan.running_mean, running_mean);
  write_back(plan.running_var, running_variance);
}

// Sets that lie one after another, and whose pieces each have a weight of their own.
kernels::Sets groups_of(int64_t count, int64_t cycle, int64_t pieces, int64_t run) {
  return {.count = count,
          .pieces = pieces,
          .run = run,
          .set_stride = pieces * run,
          .piece_stride = run,
          .cycle = cycle,
          .per_set = pieces,
          .per_piece = 1};
}

}  // namespace

void compute(const Context& /*context*/, const Queue& queue, const rules::LayerNorm& plan,
             const Tensor& out, const Tensor& mean, const Tensor& rstd) {
  if (mean.numel() == 0) return;
  if (out.numel() == 0) {
    fill_elements(queue, mean, 0);
    return fill_elements(queue, rstd, std::numeric_limits<double>::quiet_NaN());
  }
  const kernels::Sets sets = groups_of(mean.numel(), 1, plan.length.value(), 1);
  measure_and_normalize(queue, plan, {.sets = sets}, out, mean, rstd);
}

void compute(const Context& /*context*/, const Queue& queue, const rules::GroupNorm& plan,
             const Tensor& out, const Tensor& mean, const Tensor& rstd) {
  if (out.numel() == 0) return;
  const kernels::Sets sets =
      groups_of(mean.numel(), plan.groups, plan.channels.value() / plan.groups, plan.rest.value());
  measure_and_normalize(queue, plan, {.sets = sets}, out, mean, rstd);
}

void compute(const Context& /*context*/, const Queue& queue, const rules::BatchNorm& plan,
             const Tensor& out, const Tensor& mean, const Tensor& rstd) {
  if (out.numel() == 0) return;
  if (plan.training) return train(queue, plan, out, mean, rstd);
  const Parameter weight(queue, plan.weight);
  const Parameter bias(queue, plan.bias);
  const Parameter means(queue, plan.running_mean);
  const Parameter variances(queue, plan.running_var);
  common::Dims<int64_t> channel(out.sizes().size(), 0);
  channel[1] = 1;
  kernels::normalize(
      queue,
      kernels::Rescale{job_for(plan, out, *plan.input, weight, bias),
                       means.array(),
                       variances.array(),
                       {out.sizes(), {out.strides(), plan.input->strides(), channel.span()}}});
}

void register_normalization(const Registrar& kernels) {
  kernels.planned("native_layer_norm", rules::layer_norm);
  kernels.planned("native_group_norm", rules::group_norm);
  kernels.planned("_native_batch_norm_legit", rules::batch_norm);
  kernels.planned("_native_batch_norm_legit.no_stats", rules::batch_norm_no_stats);
  kernels.planned("_native_batch_norm_legit_no_training", rules::batch_norm_no_training);
}

}  // namespace opyard::cuda
