// The gradients of sums and means.
#include <algorithm>

#include "aten/formulas.hpp"

namespace opyard::aten {
namespace {

Tensor of_whole_sum(const Step& step) { return step.ops.expand(step.grad, step.shape().sizes); }

Tensor of_sum(const Step& step) {
  const std::vector<SymInt>& sizes = step.shape().sizes;
  const auto dims = step.input<optional<IntList>>("dim");
  if (!dims || step.input<bool>("keepdim") || step.grad.dim() == 0) return of_whole_sum(step);
  Tensor grad = step.grad;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    const auto is_this = [&](int64_t each) { return from_front(each, sizes.size()) == dim; };
    if (std::ranges::any_of(*dims, is_this)) grad = step.ops.unsqueeze(grad, dim);
  }
  return step.ops.expand(grad, sizes);
}

// A size that is a symbol belongs to a tensor without values, so any in its range will do.
template <Tensor (*kOfSum)(const Step&)>
Tensor of_mean(const Step& step) {
  const Tensor spread = kOfSum(step);
  const int64_t terms =
      spread.sym_numel().min() / std::max<int64_t>(step.grad.sym_numel().min(), 1);
  return step.ops.div_scalar(spread, terms);
}

}  // namespace

void add_reduction_gradients(const Formulas& formulas) {
  formulas.add("sum", {{"self", {kShape}, of_whole_sum}});
  formulas.add("sum.dim_IntList", {{"self", {kShape}, of_sum}});
  formulas.add("mean", {{"self", {kShape}, of_mean<of_whole_sum>}});
  formulas.add("mean.dim", {{"self", {kShape}, of_mean<of_sum>}});
}

}  // namespace opyard::aten
