// Tensor contractions, and the inner, outer, Kronecker and cross products.
#include "aten/checks.hpp"
#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

Tensor tensordot(const Ops& ops, const Tensor& self, const Tensor& other, IntList dims_self,
                 IntList dims_other) {
  check_same_dtype(self, other);
  if (dims_self.size() != dims_other.size()) {
    fail(OY_INVALID_ARGUMENT, "the dimensions {} and {} must pair up", dims_self, dims_other);
  }
  SymDims summed;
  for (size_t i = 0; i < dims_self.size(); ++i) {
    const SymInt mine = self.sym_sizes()[indexed_dim(dims_self[i], self)];
    const SymInt theirs = other.sym_sizes()[indexed_dim(dims_other[i], other)];
    summed.append(common::broadcast<SymInt>({&mine, 1}, {&theirs, 1}).span());
  }
  SymDims sizes;
  const auto as_rows = [&](const Tensor& tensor, IntList dims) {
    const common::DimSet is_summed = common::wrap_dims(dims, tensor);
    DimList order;
    SymDims shape;
    for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
      if (is_summed[dim]) continue;
      order.push_back(dim);
      shape.push_back(tensor.sym_size(dim));
    }
    sizes.append(shape.span());
    const SymDims matrix{common::element_count(shape.span()), common::element_count(summed.span())};
    order.append(dims);
    shape.append(summed.span());
    return ops.reshape(ops.expand(ops.permute(tensor, order), shape), matrix);
  };
  const Tensor rows = as_rows(self, dims_self);
  const Tensor product = ops.mm(rows, ops.t(as_rows(other, dims_other)));
  return ops.unsafe_view(product, sizes);
}

Tensor bilinear(const Ops& ops, const Tensor& input1, const Tensor& input2, const Tensor& weight,
                const OptionalTensor& bias) {
  check_same_dtype(input1, input2);
  check_same_dtype(input1, weight);
  check_rank("input1", input1, 1);
  check_rank("weight", weight, 3, 3);
  SymDims sizes(input1.sym_sizes());
  const auto with_features = [&](int64_t dim) {
    sizes[sizes.size() - 1] = weight.sym_size(dim);
    return sizes.span();
  };
  check_shape("input1", input1, with_features(1));
  check_shape("input2", input2, with_features(2));
  const Tensor matrices =
      ops.tensordot(ops.widened(input1), ops.widened(weight), DimList{-1}, DimList{1});
  Tensor out = ops.squeeze(ops.matmul(matrices, ops.unsqueeze(ops.widened(input2), -1)), -1);
  if (bias) {
    check_same_dtype(input1, *bias);
    check_shape("bias", *bias, weight.sym_sizes().first(1));
    out = ops.add(out, *bias);
  }
  return ops.as(out, input1.dtype());
}

Tensor inner(const Ops& ops, const Tensor& self, const Tensor& other) {
  if (self.dim() == 0 || other.dim() == 0) return ops.mul(self, other);
  if (self.sym_size(-1) != other.sym_size(-1)) {
    fail(OY_INVALID_ARGUMENT, "the shapes are {} and {}, but must end in the same size",
         self.sym_sizes(), other.sym_sizes());
  }
  return ops.tensordot(self, other, DimList{-1}, DimList{-1});
}

Tensor vecdot(const Ops& ops, const Tensor& x, const Tensor& y, int64_t dim) {
  common::check_kind(x.dtype(), common::kFloats);
  check_same_dtype(x, y);
  if (x.dim() == 1 && y.dim() == 1) check_shape("y", y, x.sym_sizes());
  return ops.as(ops.sum(ops.mul(ops.widened(x), ops.widened(y)), DimList{dim}), x.dtype());
}

Tensor kron(const Ops& ops, const Tensor& self, const Tensor& other) {
  SymDims blocks;
  SymDims within;
  SymDims sizes;
  for (int64_t dim = -std::max(self.dim(), other.dim()); dim < 0; ++dim) {
    const SymInt mine = self.dim() < -dim ? SymInt(1) : self.sym_size(dim);
    const SymInt theirs = other.dim() < -dim ? SymInt(1) : other.sym_size(dim);
    blocks.append(SymDims{mine, 1}.span());
    within.append(SymDims{1, theirs}.span());
    sizes.push_back(common::times(mine, theirs));
  }
  return ops.reshape(ops.mul(ops.reshape(self, blocks), ops.reshape(other, within)), sizes);
}

Tensor addr(const Ops& ops, const Tensor& self, const Tensor& vec1, const Tensor& vec2,
            const Scalar& beta, const Scalar& alpha) {
  check_rank("vec1", vec1, 1, 1);
  check_rank("vec2", vec2, 1, 1);
  const Tensor start = ops.expand(self, Sizes{vec1.sym_size(0), vec2.sym_size(0)});
  const DType dtype = common::result_type(start, vec1, vec2);
  const DType wide = common::arithmetic_dtype(dtype);
  const auto scaled = [&](const Tensor& tensor, const char* name, const Scalar& factor) {
    if (factor.is_float() ? !is_floating(dtype) : !factor.is_int() && dtype != DType::Bool) {
      fail(OY_TYPE_MISMATCH, "'{}' is {}, which does not suit a result of {}", name, factor, dtype);
    }
    return ops.mul(ops.as(tensor, wide), ops.scalar_tensor(factor, wide, nullopt, self.device()));
  };
  const Tensor product =
      ops.mul(ops.unsqueeze(scaled(vec1, "alpha", alpha), 1), ops.as(vec2, wide));
  const Tensor base = scaled(start, "beta", beta);
  // With a `beta` of 0, not even a NaN in `self` counts.
  return ops.as(beta.to<double>() == 0 ? product : ops.add(base, product), dtype);
}

Tensor cross_along(const Ops& ops, const Tensor& self, const Tensor& other, int64_t dim) {
  check_same_dtype(self, other);
  check_rank("other", other, self.dim(), self.dim());
  const size_t at = indexed_dim(dim, self);
  if (self.sym_sizes()[at] != 3 || other.sym_sizes()[at] != 3) {
    fail(OY_INVALID_ARGUMENT, "the shapes are {} and {}, but must have size 3 in dimension {}",
         self.sym_sizes(), other.sym_sizes(), dim);
  }
  const auto term = [&](int64_t shift) {
    return ops.mul(ops.roll(ops.widened(self), DimList{shift}, DimList{dim}),
                   ops.roll(ops.widened(other), DimList{-shift}, DimList{dim}));
  };
  return ops.contiguous(ops.as(ops.sub(term(-1), term(1)), self.dtype()));
}

Tensor cross(const Ops& ops, const Tensor& self, const Tensor& other, optional<int64_t> dim) {
  for (int64_t each = 0; !dim && each < self.dim(); ++each) {
    if (self.sym_size(each) == 3) dim = each;
  }
  if (!dim) fail(OY_INVALID_ARGUMENT, "the shape is {}, but needs a size of 3", self.sym_sizes());
  return cross_along(ops, self, other, *dim);
}

}  // namespace

void define_products(const Definer& define) {
  define.implicit("tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other)",
                  tensordot);
  define.implicit("bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None)",
                  bilinear);
  define.implicit("inner(Tensor self, Tensor other)", inner);
  define.implicit("linalg_vecdot(Tensor x, Tensor y, *, int dim=-1)", vecdot);
  define.implicit("kron(Tensor self, Tensor other)", kron);
  define.composite("addr(Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1)",
                   addr, kInPlace | kOut);
  define.composite("linalg_cross(Tensor self, Tensor other, *, int dim=-1)", cross_along);
  define.implicit("cross(Tensor self, Tensor other, int? dim=None)", cross);
}

}  // namespace opyard::aten
