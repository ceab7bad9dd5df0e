// Products of matrices and vectors, in terms of the backend's mm, addmm and bmm.
#include "aten/checks.hpp"
#include "aten/definer.hpp"
#include "common/linalg/matrix.hpp"

namespace opyard::aten {
namespace {

SymIntList without_last(SymIntList sizes, size_t count) {
  return sizes.first(sizes.size() - std::min(count, sizes.size()));
}

// All dimensions but the last become the rows of one matrix.
Tensor as_rows(const Ops& ops, const Tensor& tensor) {
  if (tensor.dim() == 2) return tensor;
  return ops.reshape(tensor, SymDims{common::element_count(without_last(tensor.sym_sizes(), 1)),
                                     tensor.sym_size(-1)});
}

Tensor as_batch(const Ops& ops, const Tensor& matrices, const SymDims& batch) {
  if (matrices.dim() == 3 && batch.size() == 1 && known_equal(matrices.sym_size(0), batch[0]))
    return matrices;
  SymDims sizes = batch;
  sizes.append(matrices.sym_sizes().last(2));
  return ops.reshape(
      ops.expand(matrices, sizes),
      SymDims{common::element_count(batch.span()), matrices.sym_size(-2), matrices.sym_size(-1)});
}

Tensor with_shape(const Ops& ops, const Tensor& product, const SymDims& sizes) {
  return common::known_same(product.sym_sizes(), sizes) ? product : ops.unsafe_view(product, sizes);
}

void check_not_scalars(const Tensor& left, const Tensor& right) {
  if (left.dim() == 0 || right.dim() == 0) {
    fail(OY_INVALID_ARGUMENT,
         "cannot multiply shapes {} and {}: both need at least 1 dimension (aten::mul "
         "scales by a number)",
         left.sym_sizes(), right.sym_sizes());
  }
}

// A vector on the left is one row and on the right one column, which the result then lacks.
Tensor matmul(const Ops& ops, const Tensor& self, const Tensor& other) {
  check_not_scalars(self, other);
  rules::check_inner_sizes<SymTensor>(self, other);
  rules::check_same_dtype(self, other);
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

Tensor linear(const Ops& ops, const Tensor& input, const Tensor& weight,
              const OptionalTensor& bias) {
  check_not_scalars(input, weight);
  if (weight.dim() > 2 || weight.sym_size(-1) != input.sym_size(-1)) {
    fail(OY_INVALID_ARGUMENT,
         "'weight' has shape {}, but an input of shape {} needs [out_features, {}]",
         weight.sym_sizes(), input.sym_sizes(), input.sym_size(-1));
  }
  if (!bias) return matmul(ops, input, ops.t(weight));

  SymDims sizes(without_last(input.sym_sizes(), 1));
  if (weight.dim() == 2) sizes.push_back(weight.sym_size(0));
  rules::check_same_dtype(input, weight);
  rules::check_addend<SymTensor>("bias", *bias, sizes, input.dtype());
  if (weight.dim() == 2 && (bias->dim() <= 1 || input.dim() == 2)) {
    return with_shape(ops, ops.addmm(*bias, as_rows(ops, input), ops.t(weight)), sizes);
  }
  return ops.add(matmul(ops, input, ops.t(weight)), *bias);
}

void check_ranks(const Tensor& left, int64_t left_rank, const Tensor& right) {
  if (left.dim() != left_rank || right.dim() != 1) {
    fail(OY_INVALID_ARGUMENT,
         "cannot multiply shapes {} and {}: they need {} and 1 dimensions (aten::matmul takes "
         "others)",
         left.sym_sizes(), right.sym_sizes(), left_rank);
  }
}

template <int64_t kRank>
Tensor times_vector(const Ops& ops, const Tensor& self, const Tensor& vector) {
  check_ranks(self, kRank, vector);
  return ops.matmul(self, vector);
}

Tensor outer(const Ops& ops, const Tensor& self, const Tensor& vec2) {
  check_ranks(self, 1, vec2);
  return ops.mul(ops.unsqueeze(self, 1), vec2);
}

Tensor addmv(const Ops& ops, const Tensor& self, const Tensor& mat, const Tensor& vec,
             const Scalar& beta, const Scalar& alpha) {
  if (self.dim() > 1 || vec.dim() != 1) {
    fail(OY_INVALID_ARGUMENT, "'self' and 'vec' have shapes {} and {}, but must be vectors",
         self.sym_sizes(), vec.sym_sizes());
  }
  return ops.flattened(ops.addmm(ops.unsqueeze(self, -1), mat, ops.unsqueeze(vec, 1), beta, alpha));
}

// The sum of the products is one product of the batches, laid side by side.
Tensor addbmm(const Ops& ops, const Tensor& self, const Tensor& batch1, const Tensor& batch2,
              const Scalar& beta, const Scalar& alpha) {
  check_rank("batch1", batch1, 3, 3);
  check_rank("batch2", batch2, 3, 3);
  check_shape("batch2", batch2,
              SymDims{batch1.sym_size(0), batch1.sym_size(2), batch2.sym_size(2)}.span());
  const SymInt depth = common::times(batch1.sym_size(0), batch1.sym_size(2));
  return ops.addmm(self, ops.reshape(ops.transpose(batch1, 0, 1), Sizes{batch1.sym_size(1), depth}),
                   ops.reshape(batch2, Sizes{depth, batch2.sym_size(2)}), beta, alpha);
}

// The experts of a mixture. An operand with 3 dimensions has a matrix for each group, and `offs`
// says where each group ends in one with 2. What lies beyond the last group gives zeros.
Tensor grouped_mm(const Ops& ops, const Tensor& self, const Tensor& mat2,
                  const OptionalTensor& offs, const OptionalTensor& bias,
                  optional<DType> out_dtype) {
  check_same_dtype(self, mat2);
  if (bias || out_dtype.value_or(self.dtype()) != self.dtype()) {
    fail(OY_NOT_IMPLEMENTED, "as in PyTorch, there can be no 'bias' and no other 'out_dtype'");
  }
  if (self.dim() == 3 && mat2.dim() == 3 && !offs) return ops.bmm(self, mat2);
  const Tensor& stacked = self.dim() == 3 ? self : mat2;
  if (std::min(self.dim(), mat2.dim()) != 2 || self.dim() + mat2.dim() > 5 || !offs ||
      offs->dim() != 1 || self.sym_size(-1) != mat2.sym_size(-2) ||
      (stacked.dim() == 3 && stacked.sym_size(0) != offs->sym_size(0))) {
    fail(OY_INVALID_ARGUMENT,
         "cannot multiply shapes {} and {} in groups: each needs 2 or 3 dimensions, the inner "
         "sizes must agree, and a matrix needs a vector 'offs' with the end of each group",
         self.sym_sizes(), mat2.sym_sizes());
  }
  SymDims sizes{self.sym_size(-2), mat2.sym_size(-1)};
  if (stacked.dim() == 2) sizes.insert(0, offs->sym_size(0));
  Tensor out = ops.zeros(sizes, self.dtype(), nullopt, self.device());
  if (!has_data(out)) return out;

  int64_t group = 0;
  int64_t start = 0;
  for (const int64_t end : ops.integers_in("offs", *offs)) {
    if (end < start) fail(OY_INVALID_ARGUMENT, "'offs' falls from {} to {}", start, end);
    const auto part = [&](const Tensor& tensor, int64_t dim) {
      return tensor.dim() == 3 ? ops.select(tensor, 0, group)
                               : ops.narrow(tensor, dim, start, end - start);
    };
    if (end > start) {
      const int64_t dim = self.dim() == 3 ? 1 : 0;
      ops.copy(part(out, dim), stacked.dim() == 2 ? ops.mm(part(self, 1), part(mat2, 0))
                                                  : ops.mm(part(self, 0), part(mat2, 1)));
    }
    start = end;
    ++group;
  }
  return out;
}

}  // namespace

void define_matmul(const Definer& define) {
  define.primitive("mm(Tensor self, Tensor mat2)", kOut);
  define.primitive("addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1)",
                   kInPlace | kOut);
  define.primitive("bmm(Tensor self, Tensor mat2)", kOut);
  define.primitive(
      "baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1)",
      kInPlace | kOut);

  define.implicit("matmul(Tensor self, Tensor other)", matmul, kOut);
  define.implicit("linalg_matmul(Tensor self, Tensor other)", Alias{"matmul"});
  define.implicit("linear(Tensor input, Tensor weight, Tensor? bias=None)", linear, kExplicitOut);

  define.composite("dot(Tensor self, Tensor tensor)", times_vector<1>, kOut);
  define.composite("vdot(Tensor self, Tensor other)", Alias{"dot"});
  define.composite("mv(Tensor self, Tensor vec)", times_vector<2>, kOut);
  define.implicit("outer(Tensor self, Tensor vec2)", outer, kOut);
  define.composite("addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1)",
                   addmv, kInPlace | kOut);
  define.composite(
      "addbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1)", addbmm,
      kOut);
  define.composite(
      "_grouped_mm(Tensor self, Tensor mat2, Tensor? offs=None, Tensor? bias=None, "
      "ScalarType? out_dtype=None)",
      grouped_mm);
}

}  // namespace opyard::aten
