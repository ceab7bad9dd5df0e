// The backward operators of layer and group normalisation.
#include "aten/definer.hpp"
#include "common/nn/normalization.hpp"

namespace opyard::aten {
namespace {

// The shapes in which the operands are seen, so that they broadcast.
struct NormShapes {
  SymDims input;
  SymDims statistics;
  SymDims parameters;
  DimList normalized;  // the dimensions that share statistics
  DimList shared;      // those that share parameters
};

struct Operands {
  const Tensor& grad;
  const Tensor& mean;
  const Tensor& rstd;
};

Tensor seen_as(const Ops& ops, const char* name, const Tensor& tensor, const SymDims& sizes,
               DType dtype) {
  if (tensor.sym_numel() != common::element_count(sizes.span())) {
    fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but must have {} elements", name,
         tensor.sym_sizes(), common::element_count(sizes.span()));
  }
  return ops.view(ops.contiguous(ops.as(tensor, dtype)), sizes);
}

// A gradient that is not wanted has no elements.
Triple norm_gradients(const Ops& ops, const rules::Normalization& forward, const NormShapes& shapes,
                      const Operands& given, SymIntList parameter_sizes,
                      const std::vector<bool>& wanted) {
  if (wanted.size() != 3) {
    fail(OY_INVALID_ARGUMENT, "'output_mask' has {} items, but needs 3", wanted.size());
  }
  const Tensor& input = *forward.input;
  const Tensor x = ops.widened(input);
  const auto read = [&](const char* name, const Tensor& tensor, const SymDims& sizes) {
    return seen_as(ops, name, tensor, sizes, x.dtype());
  };
  const Tensor grad = read("grad_out", given.grad, shapes.input);
  const Tensor rstd = read("rstd", given.rstd, shapes.statistics);
  const Tensor normal = ops.mul(
      ops.sub(read("input", x, shapes.input), read("mean", given.mean, shapes.statistics)), rstd);

  const auto of_input = [&] {
    const Tensor scaled = forward.weight != nullptr
                              ? ops.mul(grad, read("weight", *forward.weight, shapes.parameters))
                              : grad;
    const Tensor centred = ops.sub(scaled, ops.mean(scaled, shapes.normalized, true));
    const Tensor slope = ops.mean(ops.mul(scaled, normal), shapes.normalized, true);
    const Tensor result = ops.mul(ops.sub(centred, ops.mul(normal, slope)), rstd);
    const auto& like = forward.results[0];
    return ops.copy(input.new_empty(like.sizes.span(), like.dtype, like.strides.span()),
                    ops.view(result, like.sizes));
  };
  const auto of_parameter = [&](const Tensor& terms) {
    const Tensor sum = ops.unsafe_view(ops.sum(terms, shapes.shared), parameter_sizes);
    return ops.as(sum, forward.results[1].dtype);
  };
  const auto nothing = [&] { return input.new_empty({0}, input.dtype()); };
  return {wanted[0] ? of_input() : nothing(),
          wanted[1] ? of_parameter(ops.mul(grad, normal)) : nothing(),
          wanted[2] ? of_parameter(grad) : nothing()};
}

Triple layer_norm_backward(const Ops& ops, const Tensor& grad_out, const Tensor& input,
                           SymIntList normalized_shape, const Tensor& mean, const Tensor& rstd,
                           const OptionalTensor& weight, const OptionalTensor& bias,
                           const std::vector<bool>& output_mask) {
  const rules::LayerNorm forward = rules::layer_norm(input, normalized_shape, weight, bias, 0);
  const SymInt rows = common::element_count(forward.results[1].sizes.span());
  return norm_gradients(ops, forward,
                        {{rows, forward.length}, {rows, 1}, {forward.length}, {1}, {0}},
                        {grad_out, mean, rstd}, normalized_shape, output_mask);
}

Triple group_norm_backward(const Ops& ops, const Tensor& grad_out, const Tensor& input,
                           const Tensor& mean, const Tensor& rstd, const OptionalTensor& weight,
                           SymInt batch, SymInt channels, SymInt rest, int64_t groups,
                           const std::vector<bool>& output_mask) {
  const rules::GroupNorm forward =
      rules::group_norm(input, weight, nullopt, batch, channels, rest, groups, 0);
  const SymInt members = channels / groups;
  return norm_gradients(
      ops, forward,
      {{batch, groups, members, rest}, {batch, groups, 1, 1}, {groups, members, 1}, {2, 3}, {0, 3}},
      {grad_out, mean, rstd}, {&channels, 1}, output_mask);
}

}  // namespace

void define_normalization_backward(const Definer& define) {
  define.composite(
      "native_layer_norm_backward(Tensor grad_out, Tensor input, SymInt[] normalized_shape, "
      "Tensor mean, Tensor rstd, Tensor? weight, Tensor? bias, bool[3] output_mask) "
      "-> (Tensor, Tensor, Tensor)",
      layer_norm_backward);
  define.composite(
      "native_group_norm_backward(Tensor grad_out, Tensor input, Tensor mean, Tensor rstd, "
      "Tensor? weight, SymInt N, SymInt C, SymInt HxW, int group, bool[3] output_mask) "
      "-> (Tensor, Tensor, Tensor)",
      group_norm_backward);
}

}  // namespace opyard::aten
