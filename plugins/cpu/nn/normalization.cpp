// Layer, group and batch normalisation. The statistics are worked out in double. The mean is taken
// off before anything is scaled, so that an input which equals it becomes exactly 0.
#include "common/nn/normalization.hpp"

#include <cmath>
#include <limits>

#include "cpu/cpu.hpp"

namespace opyard::cpu {

namespace rules = common::rules;

namespace {

// A list of doubles, which starts as a tensor's values or can end as them.
class Numbers {
 public:
  Numbers(const Tensor& like, Sizes sizes) : tensor_(like.new_empty(sizes, DType::Float64)) {}
  Numbers(const Context& context, const Tensor& like, int64_t count, const Tensor* values,
          double otherwise)
      : Numbers(like, {count}) {
    if (values != nullptr) {
      copy_elements(context, tensor_, *values);
    } else {
      std::fill_n(static_cast<double*>(tensor_.data()), count, otherwise);
    }
  }

  double& operator[](int64_t index) const { return static_cast<double*>(tensor_.data())[index]; }
  const Tensor& tensor() const { return tensor_; }

 private:
  Tensor tensor_;
};

std::byte* element_at(const Tensor& tensor, int64_t index) {
  return static_cast<std::byte*>(tensor.data()) + index * bytes_of(tensor.dtype());
}

double reciprocal_deviation(double variance, double eps) { return 1 / std::sqrt(variance + eps); }

// What the three share: the loops, the input as they read it, and the statistics to return.
struct Job {
  Job(const Context& context, const rules::Normalization& plan, const Tensor& mean)
      : dtype(common::arithmetic_dtype(plan.input->dtype())),
        loops(context.loops.norm[common::element_index(dtype)]),
        means(mean, mean.sizes()),
        scales(mean, mean.sizes()) {}

  void measure(int64_t index, const void* values, int64_t count, double eps) const {
    const Moments moments = loops.moments(values, count);
    means[index] = moments.mean;
    scales[index] = reciprocal_deviation(moments.variance, eps);
  }

  void finish(const Context& context, const Tensor& mean, const Tensor& rstd) const {
    copy_elements(context, mean, means.tensor());
    copy_elements(context, rstd, scales.tensor());
  }

  DType dtype;
  const NormLoops& loops;
  Numbers means;
  Numbers scales;
};

// Joins the moments of the channel's run in each item of the batch.
Moments channel_moments(const Job& job, const Tensor& input, int64_t channel) {
  const int64_t batch = input.size(0);
  const int64_t run = input.numel() / batch / input.size(1);
  double mean = 0;
  double squares = 0;
  for (int64_t item = 0; item < batch; ++item) {
    const Moments part =
        job.loops.moments(element_at(input, (item * input.size(1) + channel) * run), run);
    const double step = part.mean - mean;
    mean += step / static_cast<double>(item + 1);
    squares += part.variance + step * (part.mean - mean);
  }
  return {mean, squares / static_cast<double>(batch)};
}

// Puts the batch's statistics in the job, and moves the running ones towards them.
void train(const Context& context, const rules::BatchNorm& plan, const Job& job) {
  const Tensor input = contiguous_as(context, *plan.input, job.dtype);
  const int64_t channels = input.size(1);
  const int64_t count = input.numel() / channels;
  const double unbias = static_cast<double>(count) / static_cast<double>(count - 1);
  const Numbers running_mean(context, input, channels, plan.running_mean, 0);
  const Numbers running_var(context, input, channels, plan.running_var, 0);
  const auto move = [&](double& from, double to) {
    from = from * (1 - plan.momentum) + to * plan.momentum;
  };
  context.threads.split(channels, divide_up(kGrain, count), [&](int64_t begin, int64_t end) {
    for (int64_t channel = begin; channel < end; ++channel) {
      const Moments moments = channel_moments(job, input, channel);
      const bool is_flat = moments.variance == 0 && plan.eps == 0;
      job.means[channel] = moments.mean;
      job.scales[channel] = is_flat ? 0 : reciprocal_deviation(moments.variance, plan.eps);
      move(running_mean[channel], moments.mean);
      move(running_var[channel], moments.variance * unbias);
    }
  });
  if (plan.running_mean == nullptr) return;
  copy_elements(context, *plan.running_mean, running_mean.tensor());
  copy_elements(context, *plan.running_var, running_var.tensor());
}

// out = (input - means) * scales + shifts, which go by dimension 1.
void scale_channels(const Context& context, const Job& job, const Tensor& given, const Tensor& out,
                    const Numbers& means, const Numbers& scales, const Numbers& shifts) {
  const int64_t channels = out.size(1);
  const int64_t run = out.numel() / out.size(0) / channels;
  if (out.dtype() == job.dtype && out.stride(1) == 1 && (run == 1 || !out.is_contiguous())) {
    const bool is_ready = common::same(given.strides(), out.strides());
    if (!is_ready) copy_elements(context, out, given);
    const Tensor centres = contiguous_as(context, means.tensor(), job.dtype);
    const Tensor weights = contiguous_as(context, scales.tensor(), job.dtype);
    const Tensor biases = contiguous_as(context, shifts.tensor(), job.dtype);
    const auto scale_rows = [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * channels; at < end * channels; at += channels) {
        job.loops.scale_and_shift_each(element_at(out, at), element_at(is_ready ? given : out, at),
                                       channels, centres.data(), weights.data(), biases.data());
      }
    };
    return context.threads.split(out.numel() / channels, divide_up(kGrain, channels), scale_rows);
  }
  const Tensor input = contiguous_as(context, given, job.dtype);
  write_as(context, out, job.dtype, [&](const Tensor& result) {
    context.threads.split(
        out.numel() / run, divide_up(kGrain, run), [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row) {
            const int64_t channel = row % channels;
            job.loops.scale_and_shift(element_at(result, row * run), element_at(input, row * run),
                                      run, means[channel], scales[channel], shifts[channel]);
          }
        });
  });
}

}  // namespace

void compute(const Context& context, const rules::LayerNorm& plan, const Tensor& out,
             const Tensor& mean, const Tensor& rstd) {
  if (out.numel() == 0) {
    fill_elements(context, mean, 0);
    return fill_elements(context, rstd, std::numeric_limits<double>::quiet_NaN());
  }
  const Job job(context, plan, mean);
  const auto ready = [&](const Tensor* tensor) {
    return tensor != nullptr ? contiguous_as(context, *tensor, job.dtype) : Tensor();
  };
  const Tensor input = ready(plan.input);
  const Tensor weight = ready(plan.weight);
  const Tensor bias = ready(plan.bias);
  const int64_t length = plan.length.value();
  write_as(context, out, job.dtype, [&](const Tensor& result) {
    context.threads.split(
        mean.numel(), divide_up(kGrain / 2, length), [&](int64_t begin, int64_t end) {
          // Measuring several rows at a time lets the processor overlap their slow last steps.
          for (int64_t first = begin; first < end; first += 4) {
            const int64_t last = std::min(first + 4, end);
            for (int64_t row = first; row < last; ++row) {
              job.measure(row, element_at(input, row * length), length, plan.eps);
            }
            for (int64_t row = first; row < last; ++row) {
              job.loops.normalize(element_at(result, row * length), element_at(input, row * length),
                                  length, job.means[row], job.scales[row],
                                  weight.defined() ? weight.data() : nullptr,
                                  bias.defined() ? bias.data() : nullptr);
            }
          }
        });
  });
  job.finish(context, mean, rstd);
}

void compute(const Context& context, const rules::GroupNorm& plan, const Tensor& out,
             const Tensor& mean, const Tensor& rstd) {
  if (out.numel() == 0) return;
  const Job job(context, plan, mean);
  const Tensor input = contiguous_as(context, *plan.input, job.dtype);
  const int64_t channels = plan.channels.value();
  const int64_t run = plan.rest.value();
  const int64_t members = channels / plan.groups;
  const Numbers weights(context, out, channels, plan.weight, 1);
  const Numbers biases(context, out, channels, plan.bias, 0);
  write_as(context, out, job.dtype, [&](const Tensor& result) {
    const int64_t grain = divide_up(kGrain / 2, members * run);
    context.threads.split(mean.numel(), grain, [&](int64_t begin, int64_t end) {
      for (int64_t group = begin; group < end; ++group) {
        job.measure(group, element_at(input, group * members * run), members * run, plan.eps);
        for (int64_t row = group * members; row < (group + 1) * members; ++row) {
          const double scale = job.scales[group] * weights[row % channels];
          job.loops.scale_and_shift(element_at(result, row * run), element_at(input, row * run),
                                    run, job.means[group], scale, biases[row % channels]);
        }
      }
    });
  });
  job.finish(context, mean, rstd);
}

void compute(const Context& context, const rules::BatchNorm& plan, const Tensor& out,
             const Tensor& mean, const Tensor& rstd) {
  if (out.numel() == 0) return;
  const Job job(context, plan, mean);
  const int64_t channels = out.size(1);
  if (plan.training) train(context, plan, job);
  const Numbers means =
      plan.training ? job.means : Numbers(context, out, channels, plan.running_mean, 0);
  const Numbers variances(context, out, channels, plan.running_var, 0);
  const Numbers scales(context, out, channels, plan.weight, 1);
  const Numbers shifts(context, out, channels, plan.bias, 0);
  for (int64_t i = 0; i < channels; ++i) {
    scales[i] *= plan.training ? job.scales[i] : reciprocal_deviation(variances[i], plan.eps);
  }
  scale_channels(context, job, *plan.input, out, means, scales, shifts);
  job.finish(context, mean, rstd);
}

void register_normalization(const Registrar& kernels) { rules::plan_normalization(kernels); }

}  // namespace opyard::cpu
