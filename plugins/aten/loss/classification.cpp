// Losses of classifiers, whose scores have a dimension of classes.
#include "aten/checks.hpp"
#include "aten/definer.hpp"
#include "aten/loss/reduction.hpp"
#include "common/indexing/indexing.hpp"

namespace opyard::aten {
namespace {

int64_t class_dim(const Tensor& scores) { return scores.dim() == 1 ? 0 : 1; }

void check_scores(const Tensor& scores, const OptionalTensor& weight) {
  common::check_kind(scores.dtype(), common::kFloats);
  check_rank("self", scores, 1);
  if (weight) check_shape("weight", *weight, SymDims{scores.sym_size(class_dim(scores))}.span());
}

// The weight of the class of each score.
Tensor spread(const Ops& ops, const Tensor& weight, const Tensor& scores) {
  SymDims sizes(scores.dim(), 1);
  sizes[class_dim(scores)] = weight.sym_size(0);
  return ops.expand(ops.reshape(ops.as(weight, scores.dtype()), sizes), scores.sym_sizes());
}

// `terms` has the classes' dimension, and each is the logarithm of a likelihood.
Tensor class_total(const Ops& ops, const Tensor& terms, const OptionalTensor& weight) {
  return ops.neg(ops.sum(weight ? ops.mul(terms, spread(ops, *weight, terms)) : terms,
                         DimList{class_dim(terms)}));
}

// The share of each class in what smoothing takes from the target.
Tensor even_share(const Ops& ops, const Tensor& scores, double smoothing) {
  // Counted in a tensor, since the number of classes may be a symbol.
  const Tensor one =
      ops.scalar_tensor(1, common::arithmetic_dtype(scores.dtype()), nullopt, scores.device());
  const Tensor count = ops.sum(ops.expand(one, Sizes{scores.sym_size(class_dim(scores))}), nullopt);
  return ops.div(ops.number(smoothing), count);
}

// The class of each sample, in the shape of `scores` with one class.
Tensor labels_of(const Ops& ops, const Tensor& target, const Tensor& scores) {
  if (target.dtype() != DType::UInt8) rules::check_dtype("target", target, DType::Int64);
  Tensor labels = ops.as(target, DType::Int64);
  if (scores.dim() == 1 && target.dim() == 1) {
    check_shape("target", target, SymDims{1}.span());
    return labels;
  }
  SymDims samples;
  for (int64_t dim = 0; dim < scores.dim(); ++dim) {
    if (dim != class_dim(scores)) samples.push_back(scores.sym_size(dim));
  }
  check_shape("target", target, samples.span());
  return ops.unsqueeze(labels, class_dim(scores));
}

Tensor label_loss(const Ops& ops, const Tensor& log_chances, const Tensor& target,
                  const OptionalTensor& weight, int64_t reduction, int64_t ignore_index,
                  double smoothing) {
  const int64_t dim = class_dim(log_chances);
  const Tensor labels = labels_of(ops, target, log_chances);
  const Tensor is_counted = ops.ne(labels, ops.number(ignore_index));
  const Tensor places = ops.where(is_counted, labels, ops.number(0));
  const auto counted = [&](const Tensor& each) {
    return ops.where(ops.squeeze(is_counted, dim), each, ops.number(0));
  };
  const auto picked = [&](const Tensor& each) {
    return ops.squeeze(ops.gather(each, dim, places), dim);
  };
  const Tensor shares =
      counted(weight ? picked(spread(ops, *weight, log_chances))
                     : ops.scalar_tensor(1, log_chances.dtype(), nullopt, log_chances.device()));
  Tensor terms = ops.neg(ops.mul(picked(log_chances), shares));
  if (smoothing > 0) {
    const Tensor even =
        ops.mul(class_total(ops, log_chances, weight), even_share(ops, log_chances, smoothing));
    terms = ops.add(even, terms, 1 - smoothing);
  }
  terms = ops.contiguous(counted(terms));
  if (reduction != kMean) return reduced(ops, terms, reduction);
  return ops.div(ops.sum(terms, nullopt), ops.sum(shares, nullopt));
}

template <int64_t kMostDimensions>
Tensor nll_loss(const Ops& ops, const Tensor& self, const Tensor& target,
                const OptionalTensor& weight, int64_t reduction, int64_t ignore_index) {
  check_scores(self, weight);
  check_rank("self", self, 1, kMostDimensions);
  if (weight) check_same_dtype(self, *weight);
  return ops.as(label_loss(ops, ops.widened(self), target, weight, reduction, ignore_index, 0),
                self.dtype());
}

Tensor cross_entropy(const Ops& ops, const Tensor& self, const Tensor& target,
                     const OptionalTensor& weight, int64_t reduction, int64_t ignore_index,
                     double smoothing) {
  check_scores(self, weight);
  if (smoothing > 1) {
    fail(OY_INVALID_ARGUMENT, "'label_smoothing' is {}, but must be at most 1", Scalar(smoothing));
  }
  const Tensor log_chances = ops.log_softmax(ops.widened(self), class_dim(self), false);
  if (!is_floating(target.dtype())) {
    return ops.as(label_loss(ops, log_chances, target, weight, reduction, ignore_index, smoothing),
                  self.dtype());
  }
  check_shape("target", target, self.sym_sizes());
  if (ignore_index >= 0) {
    fail(OY_INVALID_ARGUMENT, "'ignore_index' is {}, but 'target' holds probabilities, not classes",
         ignore_index);
  }
  Tensor chances = ops.widened(target);
  if (smoothing > 0) chances = ops.add(even_share(ops, self, smoothing), chances, 1 - smoothing);
  const Tensor terms = class_total(ops, ops.mul(log_chances, chances), weight);
  return ops.as(reduced(ops, terms, reduction), common::result_type(self, target));
}

}  // namespace

void define_classification_losses(const Definer& define) {
  define.implicit(
      "nll_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, "
      "SymInt ignore_index=-100)",
      nll_loss<2>);
  define.implicit(
      "nll_loss_nd(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, "
      "SymInt ignore_index=-100)",
      nll_loss<INT64_MAX>);
  define.implicit(
      "cross_entropy_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, "
      "SymInt ignore_index=-100, float label_smoothing=0.)",
      cross_entropy);
}

}  // namespace opyard::aten
