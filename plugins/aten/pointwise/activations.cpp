// The activation functions that are a few calls of other operators.
#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

Tensor relu6(const Ops& ops, const Tensor& self) { return ops.hardtanh(self, 0, 6); }

Tensor selu(const Ops& ops, const Tensor& self) {
  return ops.elu(self, 1.6732632423543772848, 1.0507009873554804934);
}

Tensor celu(const Ops& ops, const Tensor& self, const Scalar& alpha) {
  if (alpha.to<double>() == 0) fail(OY_INVALID_ARGUMENT, "'alpha' cannot be 0: it is a divisor");
  return ops.elu(self, alpha, 1.0, 1 / alpha.to<double>());
}

Tensor prelu(const Ops& ops, const Tensor& self, const Tensor& weight) {
  const SymInt channels = self.dim() > 1 ? self.sym_size(1) : SymInt(1);
  if (weight.dim() > 1 || (weight.sym_numel() != 1 && weight.sym_numel() != channels)) {
    fail(OY_INVALID_ARGUMENT,
         "'weight' has shape {}, but must hold one slope, or one for each of the {} channels of a "
         "tensor of shape {}",
         weight.sym_sizes(), channels, self.sym_sizes());
  }
  SymDims shape(static_cast<size_t>(self.dim()), 1);
  if (self.dim() > 1) shape[1] = weight.sym_numel();
  return ops.prelu(self, ops.reshape(weight, shape));
}

// A composite of several steps takes them in float32, and rounds once.
Tensor widened_floats(const Ops& ops, const Tensor& self) {
  common::check_kind(self.dtype(), common::kFloats);
  return ops.to_dtype(self, common::arithmetic_dtype(self.dtype()));
}

Tensor glu(const Ops& ops, const Tensor& self, int64_t dim) {
  if (self.dim() == 0) fail(OY_INVALID_ARGUMENT, "a 0-dimensional tensor cannot be halved");
  const SymInt length = self.sym_sizes()[wrap_dim(dim, self)];
  if (length % 2 != 0) {
    fail(OY_INVALID_ARGUMENT, "dimension {} of the shape {} is halved, and so must be even", dim,
         self.sym_sizes());
  }
  const Tensor wide = widened_floats(ops, self);
  const Tensor gate = ops.sigmoid(ops.slice(wide, dim, length / 2, length));
  return ops.to_dtype(ops.mul(ops.slice(wide, dim, 0, length / 2), gate), self.dtype());
}

// The second result is exp(-|x|), which PyTorch keeps for its backward.
Pair log_sigmoid_forward(const Ops& ops, const Tensor& self) {
  const Tensor x = ops.contiguous(widened_floats(ops, self));
  const Tensor decay = ops.exp(ops.neg(ops.abs(x)));
  return {ops.to_dtype(ops.sub(ops.clamp_max(x, 0), ops.log1p(decay)), self.dtype()),
          ops.to_dtype(decay, self.dtype())};
}

Tensor log_sigmoid(const Ops& ops, const Tensor& self) {
  return std::get<0>(ops.log_sigmoid_forward.call<Pair>(self));
}

Tensor hardshrink(const Ops& ops, const Tensor& self, const Scalar& lambd) {
  common::check_kind(self.dtype(), common::kFloats);
  return ops.where(ops.le(ops.abs(self), ops.number(lambd)), ops.number(0), self);
}

Tensor softshrink(const Ops& ops, const Tensor& self, const Scalar& lambd) {
  common::check_kind(self.dtype(), common::kFloats);
  common::check_fits("lambd", lambd, self.dtype());
  const auto width = lambd.to<double>();
  if (width < 0) fail(OY_INVALID_ARGUMENT, "'lambd' is {}, but cannot be negative", lambd);
  return evaluate(
      ops, [&](const Tensor& x) { return ops.sub(x, ops.clamp(x, -width, width)); }, self);
}

}  // namespace

void define_activations(const Definer& define) {
  define.implicit("relu6(Tensor self)", relu6, kInPlace);
  define.implicit("selu(Tensor self)", selu, kInPlace);
  define.composite("celu(Tensor self, Scalar alpha=1.)", celu, kInPlace | kOut);
  define.implicit("prelu(Tensor self, Tensor weight)", prelu);
  define.composite("glu(Tensor self, int dim=-1)", glu, kCastingOut);
  define.composite("log_sigmoid_forward(Tensor self) -> (Tensor output, Tensor buffer)",
                   log_sigmoid_forward);
  define.implicit("log_sigmoid(Tensor self)", log_sigmoid, kOut);
  define.composite("hardshrink(Tensor self, Scalar lambd=0.5)", hardshrink);
  define.composite("softshrink(Tensor self, Scalar lambd=0.5)", softshrink);
}

}  // namespace opyard::aten
