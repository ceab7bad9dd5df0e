// Pointwise operators that are a few calls of others.
#include <cmath>
#include <tuple>
#include <vector>

#include "aten/aten.hpp"
#include "aten/pointwise/pointwise.hpp"
#include "common/pointwise/operators.hpp"

namespace opyard::aten {
namespace {

using common::fail;

struct Handles {
  RuntimeRef runtime;

  Operator abs = runtime.handle("aten::abs");
  Operator clamp_max = runtime.handle("aten::clamp_max");
  Operator contiguous = runtime.handle("aten::contiguous");
  Operator elu = runtime.handle("aten::elu");
  Operator exp = runtime.handle("aten::exp");
  Operator hardtanh = runtime.handle("aten::hardtanh");
  Operator log1p = runtime.handle("aten::log1p");
  Operator log_sigmoid = runtime.handle("aten::log_sigmoid_forward");
  Operator lt = runtime.handle("aten::lt.Scalar");
  Operator mul = runtime.handle("aten::mul.Tensor");
  Operator neg = runtime.handle("aten::neg");
  Operator nonzero = runtime.handle("aten::nonzero");
  Operator ones_like = runtime.handle("aten::ones_like");
  Operator pow = runtime.handle("aten::pow.Tensor_Scalar");
  Operator prelu = runtime.handle("aten::_prelu_kernel");
  Operator reshape = runtime.handle("aten::reshape");
  Operator select = runtime.handle("aten::select.int");
  Operator sigmoid = runtime.handle("aten::sigmoid");
  Operator slice = runtime.handle("aten::slice.Tensor");
  Operator sub = runtime.handle("aten::sub.Tensor");
  Operator to = runtime.handle("aten::to.dtype");
  Operator unsqueeze = runtime.handle("aten::unsqueeze");
  Operator where = runtime.handle("aten::where.self");
};

Tensor rsub(const Handles& ops, const Tensor& self, const Tensor& other, const Scalar& alpha) {
  return ops.sub(other, self, alpha);
}

Tensor square(const Handles& ops, const Tensor& self) { return ops.pow(self, 2); }

Tensor isfinite(const Handles& ops, const Tensor& self) {
  if (!is_floating(self.dtype())) return ops.ones_like(self, DType::Bool);
  return ops.lt(ops.abs(self), HUGE_VAL);
}

std::vector<Tensor> indices_where(const Handles& ops, const Tensor& condition) {
  const Tensor places = ops.nonzero(condition.dim() == 0 ? ops.unsqueeze(condition, 0) : condition);
  std::vector<Tensor> columns;
  for (int64_t dim = 0; dim < std::max<int64_t>(condition.dim(), 1); ++dim) {
    columns.push_back(ops.select(places, 1, dim));
  }
  return columns;
}

Tensor masked_fill(const Handles& ops, const Tensor& self, const Tensor& mask,
                   const Tensor& value) {
  common::rules::check_mask(mask);
  if (value.dim() != 0) {
    fail(OY_INVALID_ARGUMENT, "'value' has shape {}, but must be 0-dimensional: use aten::where",
         value.sym_sizes());
  }
  return ops.contiguous(ops.where(mask, ops.to(value, self.dtype()), self));
}

Tensor relu6(const Handles& ops, const Tensor& self) { return ops.hardtanh(self, 0, 6); }

Tensor selu(const Handles& ops, const Tensor& self) {
  return ops.elu(self, 1.6732632423543772848, 1.0507009873554804934);
}

Tensor celu(const Handles& ops, const Tensor& self, const Scalar& alpha) {
  if (alpha.to<double>() == 0) fail(OY_INVALID_ARGUMENT, "'alpha' cannot be 0: it is a divisor");
  return ops.elu(self, alpha, 1.0, 1 / alpha.to<double>());
}

Tensor prelu(const Handles& ops, const Tensor& self, const Tensor& weight) {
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
Tensor widened(const Handles& ops, const Tensor& self) {
  common::check_kind(self.dtype(), common::kFloats);
  return ops.to(self, common::arithmetic_dtype(self.dtype()));
}

Tensor glu(const Handles& ops, const Tensor& self, int64_t dim) {
  if (self.dim() == 0) fail(OY_INVALID_ARGUMENT, "a 0-dimensional tensor cannot be halved");
  const SymInt length = self.sym_sizes()[common::wrap_dim(dim, self)];
  if (length % 2 != 0) {
    fail(OY_INVALID_ARGUMENT, "dimension {} of the shape {} is halved, and so must be even", dim,
         self.sym_sizes());
  }
  const Tensor wide = widened(ops, self);
  const Tensor gate = ops.sigmoid(ops.slice(wide, dim, length / 2, length));
  return ops.to(ops.mul(ops.slice(wide, dim, 0, length / 2), gate), self.dtype());
}

// The second result is exp(-|x|), which PyTorch keeps for its backward.
std::tuple<Tensor, Tensor> log_sigmoid_forward(const Handles& ops, const Tensor& self) {
  const Tensor x = ops.contiguous(widened(ops, self));
  const Tensor decay = ops.exp(ops.neg(ops.abs(x)));
  return {ops.to(ops.sub(ops.clamp_max(x, 0), ops.log1p(decay)), self.dtype()),
          ops.to(decay, self.dtype())};
}

Tensor log_sigmoid(const Handles& ops, const Tensor& self) {
  return std::get<0>(ops.log_sigmoid.call<std::tuple<Tensor, Tensor>>(self));
}

}  // namespace

void register_pointwise(const Library& library, const Variants& variants) {
  define_pointwise(library, variants);
  register_pointwise_aliases(library, variants);

  const auto handles = std::make_shared<const Handles>(Handles{library.runtime()});
  const KernelOptions symbolic{.flags = OY_KERNEL_SYMBOLIC};
  const common::Registrar explicit_autograd(library, handles, key::CompositeExplicitAutograd,
                                            symbolic);
  explicit_autograd.kernel("celu", celu);
  explicit_autograd.kernel("glu", glu);
  explicit_autograd.kernel("log_sigmoid_forward", log_sigmoid_forward);
  explicit_autograd.kernel("masked_fill.Tensor", masked_fill);
  explicit_autograd.kernel("rsub.Tensor", rsub);

  const common::Registrar implicit_autograd(library, handles, key::CompositeImplicitAutograd,
                                            symbolic);
  implicit_autograd.kernel("isfinite", isfinite);
  implicit_autograd.kernel("log_sigmoid", log_sigmoid);
  implicit_autograd.kernel("prelu", prelu);
  implicit_autograd.kernel("relu6", relu6);
  implicit_autograd.kernel("selu", selu);
  implicit_autograd.kernel("square", square);
  implicit_autograd.kernel("where", indices_where);
}

}  // namespace opyard::aten
