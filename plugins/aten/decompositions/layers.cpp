// Softmax and the normalisations.
#include <bit>

#include "aten/decompositions/needs.hpp"
#include "aten/decompositions/results.hpp"
#include "aten/decompositions/term.hpp"
#include "common/nn/normalization.hpp"
#include "common/nn/softmax.hpp"

namespace opyard::aten::decomposed {
namespace {

Tensor softmax_by_exp(const Ops& ops, const Tensor& self, int64_t dim, bool half_to_float) {
  const Wanted wanted = rules::softmax(self, dim, half_to_float).output();
  if (self.numel() == 0) return wanted.empty_beside(self);
  const IntList along(&dim, 1);
  const Term x(ops, ops.widened(self));
  const Term powers = exp(x - x.apply(&Ops::amax, along, true));
  return as_result(ops, (powers / powers.apply(&Ops::sum, along, true)).tensor(), wanted);
}

Tensor softmax_slope(const Ops& ops, const Tensor& grad_output, const Tensor& output, int64_t dim,
                     DType input_dtype) {
  const Wanted wanted = rules::softmax_backward(grad_output, output, dim, input_dtype).output();
  const Term grad(ops, ops.widened(grad_output));
  const Term share(ops, ops.widened(output));
  const Term total = (grad * share).apply(&Ops::sum, IntList(&dim, 1), true);
  return as_result(ops, (share * (grad - total)).tensor(), wanted);
}

struct Moments {
  Term mean;
  Term rest;  // what `mean` has rounded away, or NaN if that is infinite
  Term centred;
  Term variance;
};

// It takes the mean away before it squares, and then also what that mean had rounded away. So a
// large mean costs no digits, and elements that are all the same become 0.
Moments moments_of(const Term& x, IntList dims) {
  const auto mean_of = [&](const Term& terms) { return terms.apply(&Ops::mean, dims, true); };
  // Without this exact scaling, the sum of huge elements would overflow.
  uint64_t count = 1;
  for (const int64_t dim : dims) count *= x.tensor().size(dim);
  const auto bound = static_cast<double>(std::bit_ceil(count));
  const Term mean = mean_of(x * (1 / bound)) * bound;
  const Term shifted = x - mean;
  const Term rest = mean_of(shifted);
  const Term centred = shifted - rest;
  return {mean, rest, centred, mean_of(centred * centred)};
}

// One call of a normalisation. Its parameters are seen with `sizes`, to broadcast to the input.
class Normalizer {
 public:
  Normalizer(const Ops& ops, const rules::Normalization& plan, IntList sizes)
      : ops_(ops), plan_(plan), sizes_(sizes) {}

  Term parameter(const Tensor& tensor) const {
    return {ops_, ops_.reshape(ops_.widened(tensor), sizes_)};
  }

  Term scale_for(const Term& variance) const { return (variance + plan_.eps).apply(&Ops::rsqrt); }

  Tensor scaled(const Term& centred, const Term& scale) const {
    Term out = centred * scale;
    if (plan_.weight != nullptr) out = out * parameter(*plan_.weight);
    if (plan_.bias != nullptr) out = out + parameter(*plan_.bias);
    return result(0, out);
  }

  Triple results(const Moments& moments) const {
    const Term scale = scale_for(moments.variance);
    return {scaled(moments.centred, scale), result(1, moments.mean), result(2, scale)};
  }

  Tensor unset(size_t place) const {
    return Wanted(plan_.results.at(place)).empty_beside(*plan_.input);
  }

 private:
  Tensor result(size_t place, const Term& values) const {
    const Wanted wanted = plan_.results.at(place);
    return as_result(ops_, ops_.reshape(values.tensor(), wanted.sizes), wanted);
  }

  const Ops& ops_;
  const rules::Normalization& plan_;
  DimList sizes_;
};

OrDecline<Triple> layer_norm_by_means(const Ops& ops, const Tensor& input,
                                      SymIntList normalized_shape, const OptionalTensor& weight,
                                      const OptionalTensor& bias, double eps) {
  const rules::LayerNorm plan = rules::layer_norm(input, normalized_shape, weight, bias, eps);
  if (plan.length == 0) return decline;
  DimList dims;
  for (int64_t back = 1; back <= std::ssize(normalized_shape); ++back) dims.push_back(-back);
  return Normalizer(ops, plan, plain(normalized_shape))
      .results(moments_of({ops, ops.widened(input)}, dims));
}

Triple group_norm_by_means(const Ops& ops, const Tensor& input, const OptionalTensor& weight,
                           const OptionalTensor& bias, int64_t batch, int64_t channels,
                           int64_t rest, int64_t groups, double eps) {
  const rules::GroupNorm plan =
      rules::group_norm(input, weight, bias, batch, channels, rest, groups, eps);
  const Tensor x = ops.reshape(ops.widened(input), DimList{batch, groups, channels / groups, rest});
  return Normalizer(ops, plan, DimList{groups, channels / groups, 1})
      .results(moments_of({ops, x}, DimList{2, 3}));
}

OrDecline<Triple> normalize_batch(const Ops& ops, const rules::BatchNorm& plan) {
  // Without an eps, PyTorch has a rule of its own for a channel that does not vary.
  if (plan.training && plan.eps == 0) return decline;
  const Tensor& input = *plan.input;
  DimList sizes(input.sizes().size(), 1);
  sizes[1] = input.size(1);
  const Normalizer norm(ops, plan, sizes);
  const Term x(ops, ops.widened(input));
  if (!plan.training) {
    const Term scale = norm.scale_for(norm.parameter(*plan.running_var));
    return Triple{norm.scaled(x - norm.parameter(*plan.running_mean), scale), norm.unset(1),
                  norm.unset(2)};
  }
  DimList dims{0};
  for (int64_t dim = 2; dim < input.dim(); ++dim) dims.push_back(dim);
  Moments moments = moments_of(x, dims);
  moments.mean = moments.mean + moments.rest;
  const auto move = [&](const Tensor* running, const Term& measured) {
    if (running == nullptr) return;
    const Term moved = norm.parameter(*running) * (1 - plan.momentum) + measured * plan.momentum;
    ops.copy(*running, ops.flattened(moved.tensor()));
  };
  const double count = static_cast<double>(input.numel()) / static_cast<double>(sizes[1]);
  move(plan.running_mean, moments.mean);
  move(plan.running_var, moments.variance * (count / (count - 1)));
  return norm.results(moments);
}

template <auto kRule>
struct BatchNormKernel;

template <class... Args, rules::BatchNorm (*kRule)(Args...)>
struct BatchNormKernel<kRule> {
  static OrDecline<Triple> run(const Ops& ops, Args... args) {
    return normalize_batch(ops, kRule(args...));
  }
};

}  // namespace

void decompose_layers(const Definer& define) {
  const auto by = [](Needs::Names names) { return Needs(kFloats).own({kCopy}).wide(names); };
  define.decomposition("_softmax", softmax_by_exp, by({"amax", kAdd, "exp", kSum, kDiv}));
  define.decomposition("_softmax_backward_data", softmax_slope, by({kAdd, kMul, kSum}));

  const Needs measuring = by({"mean.dim", "rsqrt", kAdd, kMul});
  define.decomposition("native_layer_norm", layer_norm_by_means, measuring);
  define.decomposition("native_group_norm", group_norm_by_means, measuring);
  define.decomposition("_native_batch_norm_legit", BatchNormKernel<rules::batch_norm>::run,
                       measuring);
  define.decomposition("_native_batch_norm_legit.no_stats",
                       BatchNormKernel<rules::batch_norm_no_stats>::run, measuring);
  define.decomposition("_native_batch_norm_legit_no_training",
                       BatchNormKernel<rules::batch_norm_no_training>::run,
                       by({"rsqrt", kAdd, kMul}));
}

}  // namespace opyard::aten::decomposed
