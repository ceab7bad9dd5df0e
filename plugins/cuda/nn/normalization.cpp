// Layer, RMS, group and batch normalisation. Rows that fit into registers take one launch. All else
// is cut into sets, which are measured and then rescaled.
#include "cuda/nn/normalization.hpp"

#include <limits>

#include "common/nn/normalization.hpp"
#include "common/strides.hpp"
#include "cuda/kernels/normalization.hpp"
#include "cuda/pointwise.hpp"
#include "cuda/reduction/reductions.hpp"

namespace opyard::cuda {
namespace {

namespace rules = common::rules;
using Ints = common::Dims<int64_t>;

kernels::Array array_or_none(const Tensor* tensor) {
  return tensor != nullptr ? array_of(*tensor) : kernels::Array{};
}

// `job` has the sets and what to record of them. The walk is that of kernels::Rescale.
void measure_and_rescale(const Queue& queue, const Tensor& like, const kernels::Normalization& norm,
                         kernels::Measure job, const kernels::Walk<4>& walk) {
  const kernels::Sets& sets = job.sets;
  const bool side_by_side =
      sets.set_stride == 1 && sets.count >= static_cast<int64_t>(kernels::TeamSize::Warp);
  job.in = norm.in;
  job.eps = norm.eps;
  job.team = team_for(sets.length(), side_by_side);
  job.part_length = part_length_for(sets.count, sets.length(), job.team);
  const int64_t parts = kernels::divide_up(sets.length(), job.part_length);
  const Tensor sums = like.new_empty({sets.count, parts, 2}, DType::Float64);
  const Tensor scaling = like.new_empty({3, sets.count}, common::arithmetic_dtype(like.dtype()));
  const kernels::Array means = array_of(scaling);
  job.sums = static_cast<double*>(sums.data());
  job.scaling = {means, means.from(sets.count), means.from(2 * sets.count), false};
  kernels::measure(queue, job);
  kernels::rescale(queue, {norm, job.scaling, walk});
}

// Sets that lie one after another, in `cycle` kinds. Each of their `pieces` has its own weight.
void normalize_groups(const Queue& queue, const Tensor& like, const kernels::Normalization& norm,
                      kernels::Measure job, int64_t cycle, int64_t pieces, int64_t run) {
  const int64_t length = pieces * run;
  const int64_t count = like.numel() / length;
  job.sets = {.count = count, .pieces = 1, .run = length, .set_stride = length, .piece_stride = 0};
  const Ints elements{cycle * length, length, run, 1};
  measure_and_rescale(queue, like, norm, job,
                      {Ints{count / cycle, cycle, pieces, run},
                       {elements, elements, Ints{cycle, 1, 0, 0}, Ints{0, pieces, 1, 0}}});
}

kernels::Walk<4> walk_by_channel(const Tensor& out, const Tensor& input) {
  Ints channel(out.sizes().size(), 0);
  channel[1] = 1;
  return {out.sizes(), {out.strides(), input.strides(), channel, channel}};
}

// `norm` has all but the input. It is measured in the layout of `out`, whose channels may be last.
void train(const Queue& queue, const rules::BatchNorm& plan, kernels::Normalization norm,
           const Tensor& out, const kernels::Statistics& statistics) {
  const bool is_ready = common::same(plan.input->strides(), out.strides()) ||
                        (plan.input->is_contiguous() && out.is_contiguous());
  if (!is_ready) copy_elements(queue, out, *plan.input);
  const Tensor& input = is_ready ? *plan.input : out;
  norm.in = array_of(input);

  const int64_t channels = out.size(1);
  const int64_t length = out.numel() / channels;
  const int64_t run = out.is_contiguous() ? length / out.size(0) : 1;
  const Parameter running_mean(queue, plan.running_mean);
  const Parameter running_variance(queue, plan.running_var);
  const kernels::Measure job{.sets = {.count = channels,
                                      .pieces = length / run,
                                      .run = run,
                                      .set_stride = run,
                                      .piece_stride = channels * run},
                             .zeroes_flat_sets = true,
                             .statistics = statistics,
                             .running_mean = running_mean.array(),
                             .running_variance = running_variance.array(),
                             .momentum = plan.momentum};
  measure_and_rescale(queue, out, norm, job, walk_by_channel(out, input));
  const auto write_back = [&](const Tensor* given, const Parameter& moved) {
    if (given != nullptr && !given->is_contiguous()) copy_elements(queue, *given, moved.tensor);
  };
  write_back(plan.running_mean, running_mean);
  write_back(plan.running_var, running_variance);
}

// The composite takes other weights too, and keeps the channels last.
OrDecline<Tensor> rms_norm(const Context& context, const Call& call, const Tensor& input,
                           SymIntList normalized_shape, const rules::OptionalTensor& weight,
                           std::optional<double> eps) {
  rules::check_normalized_shape(input, normalized_shape, weight, std::nullopt);
  if (!is_floating(input.dtype()) || input.numel() == 0 || !input.is_contiguous() ||
      (weight && weight->dtype() != input.dtype())) {
    return decline;
  }
  const double least = input.dtype() == DType::Float64 ? std::numeric_limits<double>::epsilon()
                                                       : std::numeric_limits<float>::epsilon();
  Tensor out = input.new_empty(input.sizes(), input.dtype());
  normalize_rows(context, Queue(call, input.device().index),
                 {&input, common::element_count(normalized_shape).value(),
                  weight ? &*weight : nullptr, nullptr, eps.value_or(least), false},
                 out);
  return out;
}

}  // namespace

void normalize_rows(const Context& context, const Queue& queue, const RowNorm& plan,
                    const Tensor& out) {
  const Parameter input(queue, plan.input);
  const Parameter residual(queue, plan.residual);
  const Parameter weight(queue, plan.weight);
  const Parameter bias(queue, plan.bias);
  kernels::RowNorm job{{array_of(out), input.array(), weight.array(), bias.array(), plan.eps},
                       plan.centres,
                       {array_or_none(plan.mean), array_or_none(plan.reciprocal_deviation)},
                       residual.array(),
                       array_or_none(plan.sum)};
  if (kernels::try_normalize_in_registers(queue, job, out.numel() / plan.length, plan.length)) {
    return;
  }
  if (plan.residual != nullptr) {
    const Tensor& sum = plan.sum != nullptr ? *plan.sum : out;
    compute(context, queue, rules::add(input.tensor, residual.tensor, 1), sum);
    job.norm.in = array_of(sum);
  }
  normalize_groups(queue, out, job.norm, {.centres = plan.centres, .statistics = job.statistics}, 1,
                   plan.length, 1);
}

void compute(const Context& context, const Queue& queue, const rules::LayerNorm& plan,
             const Tensor& out, const Tensor& mean, const Tensor& rstd) {
  if (mean.numel() == 0) return;
  if (out.numel() == 0) {
    fill_elements(queue, mean, 0);
    return fill_elements(queue, rstd, std::numeric_limits<double>::quiet_NaN());
  }
  RowNorm rows{plan.input, plan.length.value(), plan.weight, plan.bias, plan.eps, true};
  rows.mean = &mean;
  rows.reciprocal_deviation = &rstd;
  normalize_rows(context, queue, rows, out);
}

void compute(const Context& /*context*/, const Queue& queue, const rules::GroupNorm& plan,
             const Tensor& out, const Tensor& mean, const Tensor& rstd) {
  if (out.numel() == 0) return;
  const Parameter input(queue, plan.input);
  const Parameter weight(queue, plan.weight);
  const Parameter bias(queue, plan.bias);
  write_contiguous(queue, out, [&](const Tensor& result) {
    normalize_groups(queue, result,
                     {array_of(result), input.array(), weight.array(), bias.array(), plan.eps},
                     {.statistics = {array_of(mean), array_of(rstd)}}, plan.groups,
                     plan.channels.value() / plan.groups, plan.rest.value());
  });
}

void compute(const Context& /*context*/, const Queue& queue, const rules::BatchNorm& plan,
             const Tensor& out, const Tensor& mean, const Tensor& rstd) {
  if (out.numel() == 0) return;
  const Parameter weight(queue, plan.weight);
  const Parameter bias(queue, plan.bias);
  const kernels::Normalization norm{array_of(out), array_of(*plan.input), weight.array(),
                                    bias.array(), plan.eps};
  if (plan.training) return train(queue, plan, norm, out, {array_of(mean), array_of(rstd)});
  const Parameter means(queue, plan.running_mean);
  const Parameter variances(queue, plan.running_var);
  kernels::rescale(
      queue,
      {norm, {means.array(), {}, variances.array(), true}, walk_by_channel(out, *plan.input)});
}

void register_normalization(const Registrar& kernels) {
  rules::plan_normalization(kernels);
  kernels.kernel("rms_norm", rms_norm);
}

}  // namespace opyard::cuda
