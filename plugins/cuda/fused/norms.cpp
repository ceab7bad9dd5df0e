// RMS norm as models spell it out, and both norms together with the residual that comes before.
#include "common/nn/normalization.hpp"
#include "common/patterns/spellings.hpp"
#include "cuda/fused/binder.hpp"
#include "cuda/nn/normalization.hpp"

namespace opyard::cuda {
namespace {

using common::rules::OptionalTensor;
using fused::are_alike;
using Text = std::string;
using SumAndNorm = std::tuple<Tensor, Tensor>;

Tensor normalized(const Context& context, const Call& call, RowNorm plan) {
  const Tensor& input = *plan.input;
  Tensor out = input.new_empty(input.sizes(), input.dtype());
  normalize_rows(context, Queue(call, input.device().index), plan, out);
  return out;
}

SumAndNorm summed_and_normalized(const Context& context, const Call& call, RowNorm plan) {
  const Tensor sum = plan.input->new_empty(plan.input->sizes(), plan.input->dtype());
  plan.sum = &sum;
  return {sum, normalized(context, call, plan)};
}

bool has_rows(const Tensor& input) {
  return input.dim() > 0 && input.numel() > 0 && is_floating(input.dtype());
}

bool is_weight_of(const Tensor& input, const Tensor& weight) {
  return has_rows(input) && are_alike(input, weight) && weight.dim() == 1 &&
         weight.size(0) == input.size(-1);
}

bool is_residual_of(const Tensor& input, const Tensor& residual) {
  return has_rows(input) && are_alike(input, residual) &&
         common::same(input.sizes(), residual.sizes());
}

OrDecline<Tensor> unweighted_rms_norm(const Context& context, const Call& call, const Tensor& input,
                                      double eps) {
  if (!has_rows(input)) return decline;
  return normalized(context, call, {&input, input.size(-1), nullptr, nullptr, eps, false});
}

OrDecline<Tensor> weighted_rms_norm(const Context& context, const Call& call, const Tensor& input,
                                    const Tensor& weight, double eps) {
  if (!is_weight_of(input, weight)) return decline;
  return normalized(context, call, {&input, input.size(-1), &weight, nullptr, eps, false});
}

OrDecline<Tensor> widened_rms_norm(const Context& context, const Call& call, const Tensor& input,
                                   const Tensor& weight, double eps, DType dtype) {
  if (!fused::is_widened(input, dtype)) return decline;
  return weighted_rms_norm(context, call, input, weight, eps);
}

OrDecline<SumAndNorm> add_weighted_rms_norm(const Context& context, const Call& call,
                                            const Tensor& a, const Tensor& b, const Tensor& weight,
                                            double eps) {
  if (!is_weight_of(a, weight) || !is_residual_of(a, b)) return decline;
  return summed_and_normalized(context, call, {&a, a.size(-1), &weight, nullptr, eps, false, &b});
}

OrDecline<SumAndNorm> add_widened_rms_norm(const Context& context, const Call& call,
                                           const Tensor& a, const Tensor& b, const Tensor& weight,
                                           double eps, DType dtype) {
  if (!fused::is_widened(a, dtype)) return decline;
  return add_weighted_rms_norm(context, call, a, b, weight, eps);
}

template <class Result, Result (*kRun)(const Context&, const Call&, RowNorm)>
OrDecline<Result> add_layer_norm(const Context& context, const Call& call, const Tensor& a,
                                 const Tensor& b, SymIntList shape, const OptionalTensor& weight,
                                 const OptionalTensor& bias, double eps) {
  if (!is_residual_of(a, b)) return decline;
  const auto plan = common::rules::layer_norm(a, shape, weight, bias, eps);
  return kRun(context, call, {&a, plan.length.value(), plan.weight, plan.bias, eps, true, &b});
}

// Models of 16 bits take the norm of `x` in float32, and convert it back before they weight it.
std::vector<Text> widened_spellings(const Text& before, const Text& results) {
  const auto spelled = [&](const Text& convert) {
    return before + "input = " + convert + "(x, dtype=float32)" +
           common::patterns::rms_norm("wide = ") + "\nreturn " + results +
           "aten::mul.Tensor(weight, " + convert + "(wide, dtype=dtype))";
  };
  return {spelled("aten::to.dtype"), spelled("aten::_to_copy")};
}

void bind_rms_norms(const fused::Binder& binder) {
  using common::patterns::rms_norm;
  const auto weighted = [](const Text& before, const Text& results) {
    return before + rms_norm("y = ") + "\nreturn " + results + "aten::mul.Tensor(weight, y)";
  };
  binder.bind("cuda::rms_norm(Tensor input, float eps) -> Tensor", {rms_norm()},
              unweighted_rms_norm);
  binder.bind("cuda::weighted_rms_norm(Tensor input, Tensor weight, float eps) -> Tensor",
              {weighted("", "")}, weighted_rms_norm);
  binder.bind(
      "cuda::widened_rms_norm(Tensor x, Tensor weight, float eps, ScalarType dtype) -> Tensor",
      widened_spellings("", ""), widened_rms_norm);
  binder.bind(
      "cuda::add_weighted_rms_norm(Tensor a, Tensor b, Tensor weight, float eps) -> (Tensor, "
      "Tensor)",
      {weighted("input = aten::add.Tensor(a, b)", "input, ")}, add_weighted_rms_norm);
  binder.bind(
      "cuda::add_widened_rms_norm(Tensor a, Tensor b, Tensor weight, float eps, ScalarType dtype) "
      "-> (Tensor, Tensor)",
      widened_spellings("x = aten::add.Tensor(a, b)\n", "x, "), add_widened_rms_norm);
}

// Where both match, the first by name is taken, which does not write the sum.
void bind_layer_norms(const fused::Binder& binder) {
  const auto spellings = [](const Text& results) {
    const auto spelled = [&](const Text& call, const Text& last) {
      return "sum = aten::add.Tensor(a, b)\n" + call + "(sum, shape, weight, bias, eps" + last +
             ")\nreturn " + results;
    };
    return std::vector{spelled("y = aten::layer_norm", ", False"),
                       spelled("y = aten::layer_norm", ", True"),
                       spelled("y, _, _ = aten::native_layer_norm", "")};
  };
  const Text parameters =
      "(Tensor a, Tensor b, SymInt[] shape, Tensor? weight, Tensor? bias, float eps)";
  binder.bind("cuda::add_layer_norm" + parameters + " -> Tensor", spellings("y"),
              add_layer_norm<Tensor, normalized>);
  binder.bind("cuda::add_layer_norm_with_sum" + parameters + " -> (Tensor, Tensor)",
              spellings("sum, y"), add_layer_norm<SumAndNorm, summed_and_normalized>);
}

}  // namespace

void register_norm_fusions(const Library& library, const std::shared_ptr<const Context>& context) {
  const fused::Binder binder(library, context);
  bind_rms_norms(binder);
  bind_layer_norms(binder);
}

}  // namespace opyard::cuda
