// The normalisations that models call, in terms of those that backends implement.
#include "common/nn/normalization.hpp"

#include <limits>

#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

Tensor layer_norm(const Ops& ops, const Tensor& input, SymIntList normalized_shape,
                  const OptionalTensor& weight, const OptionalTensor& bias, double eps,
                  bool /*cudnn_enable*/) {
  return std::get<0>(ops.layer_norm.call<Triple>(input, normalized_shape, weight, bias, eps));
}

Tensor rms_norm(const Ops& ops, const Tensor& input, SymIntList normalized_shape,
                const OptionalTensor& weight, optional<double> eps) {
  rules::check_normalized_shape(input, normalized_shape, weight, nullopt);
  common::check_kind(input.dtype(), common::kFloats);
  DimList dims;
  for (int64_t back = 1; back <= std::ssize(normalized_shape); ++back) dims.push_back(-back);
  const Tensor x = ops.widened(ops.contiguous(input, nearest_format(input)));
  const double least = x.dtype() == DType::Float64 ? std::numeric_limits<double>::epsilon()
                                                   : std::numeric_limits<float>::epsilon();
  const Tensor power = ops.mean(ops.mul(x, x), dims, true);
  const Tensor result = ops.mul(x, ops.rsqrt(ops.add(power, ops.number(eps.value_or(least)))));
  return ops.as(weight ? ops.mul(result, *weight) : result, input.dtype());
}

void check_has_channels(const Tensor& input) {
  if (input.dim() < 2) {
    fail(OY_OUT_OF_RANGE, "'input' has shape {}, but must be [batch, channels, ...]",
         input.sym_sizes());
  }
}

Tensor group_norm(const Ops& ops, const Tensor& input, int64_t groups, const OptionalTensor& weight,
                  const OptionalTensor& bias, double eps, bool /*cudnn_enabled*/) {
  check_has_channels(input);
  const SymIntList sizes = input.sym_sizes();
  return std::get<0>(ops.group_norm.call<Triple>(input, weight, bias, sizes[0], sizes[1],
                                                 common::element_count(sizes.subspan(2)), groups,
                                                 eps));
}

Triple native_batch_norm(const Ops& ops, const Tensor& input, const OptionalTensor& weight,
                         const OptionalTensor& bias, const OptionalTensor& running_mean,
                         const OptionalTensor& running_var, bool training, double momentum,
                         double eps) {
  if (running_mean.has_value() != running_var.has_value()) {
    fail(OY_INVALID_ARGUMENT, "give both 'running_mean' and 'running_var', or neither");
  }
  if (!running_mean) {
    return ops.batch_norm_no_stats.call<Triple>(input, weight, bias, training, momentum, eps);
  }
  if (!training) {
    return ops.batch_norm_no_training.call<Triple>(input, weight, bias, running_mean, running_var,
                                                   momentum, eps);
  }
  return ops.batch_norm.call<Triple>(input, weight, bias, running_mean, running_var, true, momentum,
                                     eps);
}

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> batch_norm_functional(
    const Ops& ops, const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
    const Tensor& running_mean, const Tensor& running_var, bool training, double momentum,
    double eps) {
  const Tensor mean = ops.clone(running_mean);
  const Tensor var = ops.clone(running_var);
  const auto [out, batch_mean, batch_rstd] =
      native_batch_norm(ops, input, weight, bias, mean, var, training, momentum, eps);
  return {out, batch_mean, batch_rstd, mean, var};
}

Tensor batch_norm(const Ops& ops, const Tensor& input, const OptionalTensor& weight,
                  const OptionalTensor& bias, const OptionalTensor& running_mean,
                  const OptionalTensor& running_var, bool training, double momentum, double eps,
                  bool /*cudnn_enabled*/) {
  if (common::has_no_elements(input.sym_sizes())) return ops.clone(input);
  return std::get<0>(native_batch_norm(ops, input, weight, bias, running_mean, running_var,
                                       training, momentum, eps));
}

// A batch norm in which each item of the batch has channels of its own.
Tensor instance_norm(const Ops& ops, const Tensor& input, const OptionalTensor& weight,
                     const OptionalTensor& bias, const OptionalTensor& running_mean,
                     const OptionalTensor& running_var, bool use_input_stats, double momentum,
                     double eps, bool cudnn_enabled) {
  check_has_channels(input);
  const SymDims by_item{input.sym_size(0), input.sym_size(1)};
  SymDims sizes(input.sym_sizes());
  sizes[0] = 1;
  sizes[1] = common::element_count(by_item.span());
  const auto for_each_item = [&](const char* name, const OptionalTensor& values) -> OptionalTensor {
    if (!values) return nullopt;
    if (!common::same(values->sym_sizes(), by_item.span().last(1))) {
      fail(OY_INVALID_ARGUMENT,
           "'{}' has shape {}, but must be [{}], with one value for each channel", name,
           values->sym_sizes(), by_item[1]);
    }
    const Tensor repeated = ops.clone(ops.expand(*values, by_item), MemoryFormat::Contiguous);
    return ops.unsafe_view(repeated, SymDims{sizes[1]});
  };
  const OptionalTensor means = for_each_item("running_mean", running_mean);
  const OptionalTensor vars = for_each_item("running_var", running_var);
  const Tensor out = batch_norm(ops, ops.view(ops.contiguous(input), sizes),
                                for_each_item("weight", weight), for_each_item("bias", bias), means,
                                vars, use_input_stats, momentum, eps, cudnn_enabled);
  if (use_input_stats && means && vars && !common::has_no_elements(input.sym_sizes())) {
    ops.copy(running_mean, ops.mean(ops.view(*means, by_item), DimList{0}));
    ops.copy(running_var, ops.mean(ops.view(*vars, by_item), DimList{0}));
  }
  return ops.view(out, input.sym_sizes());
}

}  // namespace

void define_normalization(const Definer& define) {
  define.primitive(
      "native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, "
      "float eps) -> (Tensor, Tensor, Tensor)",
      kOut);
  define.implicit(
      "layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? bias=None, "
      "float eps=1.0000000000000001e-05, bool cudnn_enable=True)",
      layer_norm);
  define.implicit(
      "rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? eps=None)",
      rms_norm);
  define.primitive(
      "native_group_norm(Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, "
      "SymInt HxW, int group, float eps) -> (Tensor, Tensor, Tensor)",
      kOut);
  define.implicit(
      "group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, "
      "float eps=1.0000000000000001e-05, bool cudnn_enabled=True)",
      group_norm);

  define.primitive(
      "_native_batch_norm_legit(Tensor input, Tensor? weight, Tensor? bias, "
      "Tensor(a!) running_mean, Tensor(b!) running_var, bool training, float momentum, float eps) "
      "-> (Tensor, Tensor, Tensor)");
  define.primitive(
      "_native_batch_norm_legit.no_stats(Tensor input, Tensor? weight, Tensor? bias, "
      "bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
      {kOut, "_native_batch_norm_legit.no_stats_out(out, save_mean, save_invstd)"});
  define.primitive(
      "_native_batch_norm_legit_no_training(Tensor input, Tensor? weight, Tensor? bias, "
      "Tensor running_mean, Tensor running_var, float momentum, float eps) "
      "-> (Tensor, Tensor, Tensor)",
      kOut);
  define.composite(
      "_native_batch_norm_legit_functional(Tensor input, Tensor? weight, Tensor? bias, "
      "Tensor running_mean, Tensor running_var, bool training, float momentum, float eps) "
      "-> (Tensor, Tensor, Tensor, Tensor running_mean_out, Tensor running_var_out)",
      batch_norm_functional);
  define.composite(
      "native_batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, "
      "Tensor? running_var, bool training, float momentum, float eps) -> (Tensor, Tensor, Tensor)",
      native_batch_norm, {kOut, "native_batch_norm.out(out, save_mean, save_invstd)"});
  define.implicit(
      "batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, "
      "Tensor? running_var, bool training, float momentum, float eps, bool cudnn_enabled)",
      batch_norm);
  define.implicit(
      "instance_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, "
      "Tensor? running_var, bool use_input_stats, float momentum, float eps, bool cudnn_enabled)",
      instance_norm);
}

}  // namespace opyard::aten
