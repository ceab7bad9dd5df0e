// Dropout of all kinds, and rrelu, which also draws only in training.
#include <algorithm>
#include <cmath>

#include "aten/definer.hpp"
#include "common/random.hpp"

namespace opyard::aten {
namespace {

Pair native_dropout(const Ops& ops, const Tensor& input, double p, optional<bool> train) {
  const Tensor mask = ops.empty_like(input, DType::Bool);
  if (!train.value_or(true)) return {ops.clone(input), ops.fill(mask, true)};
  rules::check_probability(p);
  common::check_kind(input.dtype(), common::kFloats);
  const Tensor kept = ops.mul(input, ops.bernoulli(mask, 1 - p));
  return {ops.mul(kept, wrap_number(input.host(), p == 1 ? 0 : 1 / (1 - p))), mask};
}

Tensor dropout(const Ops& ops, const Tensor& input, double p, bool train) {
  rules::check_probability(p);
  if (!train || p == 0 || known_equal(input.sym_numel(), 0)) return input;
  if (p == 1) return ops.mul(input, ops.zeros(IntList(), input.dtype(), nullopt, input.device()));
  return std::get<0>(ops.native_dropout.call<Pair>(input, p, true));
}

enum DropoutKind : unsigned {
  kChannels = 1,  // drops whole channels
  kAlpha = 2,     // drops to the lower limit of selu, and keeps the mean and the variance
  kAlphaChannels = kChannels | kAlpha,
};

template <unsigned kKind>
Tensor dropout_of_kind(const Ops& ops, const Tensor& input, double p, bool train) {
  rules::check_probability(p);
  if (!train || p == 0 || p == 1 || known_equal(input.sym_numel(), 0)) {
    return ops.dropout(input, p, train);
  }
  common::check_kind(input.dtype(), common::kFloats);
  SymDims sizes(input.sym_sizes());
  if ((kKind & kChannels) != 0) {
    if (input.dim() < 2) {
      fail(OY_INVALID_ARGUMENT, "the shape is {}, but must begin with a batch and channels", sizes);
    }
    std::fill(sizes.begin() + 2, sizes.end(), 1);
  }
  const Tensor keeps = ops.bernoulli(ops.empty(sizes, DType::Bool, nullopt, input.device()), 1 - p);
  if ((kKind & kAlpha) == 0) return ops.div(ops.mul(input, keeps), ops.number(1 - p));
  constexpr double kLimit = -1.7580993408473766;
  const double deviation = std::sqrt((kLimit * kLimit * p + 1) * (1 - p));
  const Tensor dropped = ops.where(keeps, input, ops.number(kLimit));
  return ops.div(ops.sub(dropped, ops.number(kLimit * p)), ops.number(deviation));
}

Tensor rrelu(const Ops& ops, const Tensor& self, const Scalar& lower, const Scalar& upper,
             bool training, MaybeGenerator generator) {
  const auto low = lower.to<double>();
  const auto high = upper.to<double>();
  if (low > high)
    fail(OY_INVALID_ARGUMENT, "'lower' is {}, which is above 'upper', {}", lower, upper);
  if (!training) return ops.leaky_relu(self, (low + high) / 2);
  const Tensor slopes = ops.uniform(ops.empty_like(self), low, high, generator);
  return ops.where(ops.gt(self, ops.number(0)), self, ops.mul(self, slopes));
}

}  // namespace

void define_dropout(const Definer& define) {
  define.differentiable("native_dropout(Tensor input, float p, bool? train) -> (Tensor, Tensor)",
                        native_dropout, kOut | kSeeded);
  define.implicit("dropout(Tensor input, float p, bool train)", dropout, kInPlace | kSeeded);
  define.implicit("feature_dropout(Tensor input, float p, bool train)", dropout_of_kind<kChannels>,
                  kInPlace | kSeeded);
  define.implicit("alpha_dropout(Tensor input, float p, bool train)", dropout_of_kind<kAlpha>,
                  kInPlace | kSeeded);
  define.implicit("feature_alpha_dropout(Tensor input, float p, bool train)",
                  dropout_of_kind<kAlphaChannels>, kInPlace | kSeeded);
  define.implicit(
      "rrelu(Tensor self, Scalar lower=0.125, Scalar upper=0.33333333333333331, "
      "bool training=False, Generator? generator=None)",
      rrelu, kInPlace | kSeeded);
}

}  // namespace opyard::aten
