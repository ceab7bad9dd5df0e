// matmul and linear, in terms of the backend's mm, addmm and bmm.
#include "common/linalg/matrix.hpp"

#include "aten/aten.hpp"

namespace opyard::aten {
namespace {

SymIntList without_last(SymIntList sizes, size_t count) {
  return sizes.first(sizes.size() - std::min(count, sizes.size()));
}

// All dimensions but the last become the rows of one matrix.
Tensor as_rows(const Operators& ops, const Tensor& tensor) {
  if (tensor.dim() == 2) return tensor;
  return ops.reshape(tensor, SymDims{common::element_count(without_last(tensor.sym_sizes(), 1)),
                                     tensor.sym_size(-1)});
}

Tensor as_batch(const Operators& ops, const Tensor& matrices, const SymDims& batch) {
  if (matrices.dim() == 3 && batch.size() == 1 && known_equal(matrices.sym_size(0), batch[0]))
    return matrices;
  SymDims sizes = batch;
  sizes.append(matrices.sym_sizes().last(2));
  return ops.reshape(
      ops.expand(matrices, sizes),
      SymDims{common::element_count(batch.span()), matrices.sym_size(-2), matrices.sym_size(-1)});
}

Tensor with_shape(const Operators& ops, const Tensor& product, const SymDims& sizes) {
  return common::known_same(product.sym_sizes(), sizes) ? product : ops.unsafe_view(product, sizes);
}

void check_not_scalars(const Tensor& left, const Tensor& right) {
  if (left.dim() == 0 || right.dim() == 0) {
    common::fail(OY_INVALID_ARGUMENT,
                 "cannot multiply shapes {} and {}: both need at least 1 dimension (aten::mul "
                 "scales by a number)",
                 left.sym_sizes(), right.sym_sizes());
  }
}

// A vector on the left is one row and on the right one column, which the result then lacks.
Tensor matmul(const Operators& ops, const Tensor& self, const Tensor& other) {
  check_not_scalars(self, other);
  common::rules::check_inner_sizes<SymTensor>(self, other);
  common::rules::check_same_dtype(self, other);
  const SymDims batch =
      common::broadcast(without_last(self.sym_sizes(), 2), without_last(other.sym_sizes(), 2));
  SymDims sizes = batch;
  if (self.dim() > 1) sizes.push_back(self.sym_size(-2));
  if (other.dim() > 1) sizes.push_back(other.sym_size(-1));

  const Tensor right = other.dim() == 1 ? ops.unsqueeze(other, 1) : other;
  if (right.dim() == 2) return with_shape(ops, ops.mm(as_rows(ops, self), right), sizes);
  const Tensor left = self.dim() == 1 ? ops.unsqueeze(self, 0) : self;
  return with_shape(ops, ops.bmm(as_batch(ops, left, batch), as_batch(ops, right, batch)), sizes);
}

Tensor linear(const Operators& ops, const Tensor& input, const Tensor& weight,
              const std::optional<Tensor>& bias) {
  check_not_scalars(input, weight);
  if (weight.dim() > 2 || weight.sym_size(-1) != input.sym_size(-1)) {
    common::fail(OY_INVALID_ARGUMENT,
                 "'weight' has shape {}, but an input of shape {} needs [out_features, {}]",
                 weight.sym_sizes(), input.sym_sizes(), input.sym_size(-1));
  }
  if (!bias) return matmul(ops, input, ops.t(weight));

  SymDims sizes(without_last(input.sym_sizes(), 1));
  if (weight.dim() == 2) sizes.push_back(weight.sym_size(0));
  common::rules::check_same_dtype(input, weight);
  common::rules::check_addend<SymTensor>("bias", *bias, sizes, input.dtype());
  if (weight.dim() == 2 && (bias->dim() <= 1 || input.dim() == 2)) {
    return with_shape(ops, ops.addmm(*bias, as_rows(ops, input), ops.t(weight)), sizes);
  }
  return ops.add(matmul(ops, input, ops.t(weight)), *bias);
}

}  // namespace

void register_matrix(const Registrars& registrars) {
  registrars.implicit_autograd.kernel("matmul", matmul);
  registrars.implicit_autograd.kernel("linear", linear);
}

}  // namespace opyard::aten
