// Losses with a term for each element.
#include "aten/checks.hpp"
#include "aten/definer.hpp"
#include "aten/loss/reduction.hpp"

namespace opyard::aten {
namespace {

// As evaluate(), but it rounds only after the reduction.
template <class Formula>
Tensor loss(const Ops& ops, const Tensor& self, const Tensor& target, int64_t reduction,
            const Formula& term) {
  common::check_kind(common::result_type(self, target), common::kFloats);
  const auto total = [&](const Tensor& x, const Tensor& y) {
    return reduced(ops, term(x, y), reduction);
  };
  return evaluate(ops, total, self, target);
}

Tensor l1_loss(const Ops& ops, const Tensor& self, const Tensor& target, int64_t reduction) {
  return reduced(ops, ops.abs(ops.sub(self, target)), reduction);
}

Tensor mse_loss(const Ops& ops, const Tensor& self, const Tensor& target, int64_t reduction) {
  return loss(ops, self, target, reduction,
              [&](const Tensor& x, const Tensor& y) { return ops.pow(ops.sub(x, y), 2); });
}

// A parabola up to a gap of `width`, and from there a line that rises by `slope`.
Tensor rounded_loss(const Ops& ops, const Tensor& self, const Tensor& target, int64_t reduction,
                    double width, double slope) {
  return loss(ops, self, target, reduction, [&](const Tensor& x, const Tensor& y) {
    const Tensor gap = ops.abs(ops.sub(x, y));
    const Tensor parabola = ops.div(ops.mul(gap, gap), ops.number(2 * width / slope));
    const Tensor line = ops.mul(ops.sub(gap, ops.number(width / 2)), ops.number(slope));
    return ops.where(ops.lt(gap, ops.number(width)), parabola, line);
  });
}

Tensor smooth_l1_loss(const Ops& ops, const Tensor& self, const Tensor& target, int64_t reduction,
                      double beta) {
  if (!(beta >= 0)) fail(OY_INVALID_ARGUMENT, "'beta' is {}, but must be 0 or more", Scalar(beta));
  return rounded_loss(ops, self, target, reduction, beta, 1);
}

Tensor huber_loss(const Ops& ops, const Tensor& self, const Tensor& target, int64_t reduction,
                  double delta) {
  if (!(delta > 0)) fail(OY_INVALID_ARGUMENT, "'delta' is {}, but must be positive", Scalar(delta));
  return rounded_loss(ops, self, target, reduction, delta, delta);
}

Tensor kl_div(const Ops& ops, const Tensor& self, const Tensor& target, int64_t reduction,
              bool log_target) {
  common::check_kind(self.dtype(), common::kFloats);
  common::check_kind(target.dtype(), common::kFloats);
  return loss(ops, self, target, reduction, [&](const Tensor& x, const Tensor& y) {
    return log_target ? ops.mul(ops.exp(y), ops.sub(y, x))
                      : ops.sub(ops.xlogy(y, y), ops.mul(y, x));
  });
}

void check_probabilities(const Ops& ops, const char* name, const Tensor& tensor) {
  if (!has_data(tensor)) return;
  const Tensor is_inside =
      ops.logical_and(ops.ge(tensor, ops.number(0)), ops.le(tensor, ops.number(1)));
  if (ops.number_in(name, ops.all(is_inside)).to<bool>()) return;
  fail(OY_INVALID_ARGUMENT, "each element of '{}' must be a probability, from 0 to 1", name);
}

Tensor weighted(const Ops& ops, const Tensor& terms, const OptionalTensor& weight) {
  if (!weight) return terms;
  return ops.mul(terms, ops.expand(ops.as(*weight, terms.dtype()), terms.sym_sizes()));
}

Tensor binary_cross_entropy(const Ops& ops, const Tensor& self, const Tensor& target,
                            const OptionalTensor& weight, int64_t reduction) {
  check_same_dtype(self, target);
  check_shape("target", target, self.sym_sizes());
  check_probabilities(ops, "self", self);
  check_probabilities(ops, "target", target);
  constexpr int kLeastLogarithm = -100;  // PyTorch's, which keeps the loss finite
  return loss(ops, self, target, reduction, [&](const Tensor& x, const Tensor& y) {
    const Tensor log_yes = ops.clamp(ops.log(x), kLeastLogarithm);
    const Tensor log_no = ops.clamp(ops.log1p(ops.neg(x)), kLeastLogarithm);
    return weighted(ops, ops.sub(ops.mul(log_no, ops.sub(y, ops.number(1))), ops.mul(log_yes, y)),
                    weight);
  });
}

Tensor with_logits(const Ops& ops, const Tensor& self, const Tensor& target,
                   const OptionalTensor& weight, const OptionalTensor& pos_weight,
                   int64_t reduction) {
  common::check_kind(target.dtype(), common::kFloats);
  const auto term = [&](const Tensor& x, const Tensor& y) {
    const Tensor no = ops.sub(ops.number(1), y);
    Tensor log_yes = ops.log_sigmoid(x);
    if (pos_weight) log_yes = ops.mul(log_yes, ops.add(no, weighted(ops, y, pos_weight)));
    return weighted(ops, ops.sub(ops.mul(no, x), log_yes), weight);
  };
  return ops.as(loss(ops, ops.expand(self, target.sym_sizes()), target, reduction, term),
                target.dtype());
}

}  // namespace

void define_elementwise_losses(const Definer& define) {
  define.implicit("l1_loss(Tensor self, Tensor target, int reduction=1)", l1_loss);
  define.composite("mse_loss(Tensor self, Tensor target, int reduction=1)", mse_loss);
  define.composite("smooth_l1_loss(Tensor self, Tensor target, int reduction=1, float beta=1.)",
                   smooth_l1_loss);
  define.composite("huber_loss(Tensor self, Tensor target, int reduction=1, float delta=1.)",
                   huber_loss);
  define.implicit("kl_div(Tensor self, Tensor target, int reduction=1, *, bool log_target=False)",
                  kl_div);
  define.composite(
      "binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, int reduction=1)",
      binary_cross_entropy);
  define.composite(
      "binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, "
      "Tensor? pos_weight=None, int reduction=1)",
      with_logits);
}

}  // namespace opyard::aten
