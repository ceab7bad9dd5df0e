// Reading the elements that indices name, and looking up the rows of an embedding table.
#include "aten/checks.hpp"
#include "aten/definer.hpp"
#include "common/indexing/indexing.hpp"

namespace opyard::aten {
namespace {

Tensor take(const Ops& ops, const Tensor& self, const Tensor& index) {
  rules::check_dtype("index", index, DType::Int64);
  const Tensor taken = ops.index(ops.flattened(self), rules::Indices{ops.flattened(index)});
  return ops.unsafe_view(taken, index.sym_sizes());
}

Tensor take_along_dim(const Ops& ops, const Tensor& self, const Tensor& indices,
                      optional<int64_t> dim) {
  rules::check_dtype("indices", indices, DType::Int64);
  if (!dim) return ops.gather(ops.flattened(self), 0, ops.flattened(indices));
  if (self.dim() != indices.dim()) {
    fail(OY_INVALID_ARGUMENT, "'indices' has shape {}, but needs as many dimensions as {}",
         indices.sym_sizes(), self.sym_sizes());
  }
  const size_t at = indexed_dim(*dim, self);
  const auto stretched = [&](const Tensor& tensor, const Tensor& other) {
    SymDims sizes(other.sym_sizes());
    sizes[at] = tensor.sym_sizes()[at];
    return ops.expand(tensor, common::broadcast(tensor.sym_sizes(), sizes.span()));
  };
  // A size that is a symbol belongs to a tensor without values, so any in its range will do.
  const Tensor places =
      ops.add(indices, ops.lt(indices, ops.number(0)), self.sym_sizes()[at].min());
  return ops.gather(stretched(self, indices), at, stretched(places, self));
}

using Bags = std::tuple<Tensor, Tensor, Tensor, Tensor>;

Tensor embedding_backward(const Ops& ops, const Tensor& grad, const Tensor& indices,
                          SymInt num_weights, SymInt padding_idx, bool scale_grad_by_freq) {
  const SymInt width = grad.sym_size(-1);
  const Tensor rows = ops.flattened(indices);
  Tensor terms = ops.reshape(grad, Sizes{rows.sym_numel(), width});
  if (scale_grad_by_freq) {
    const DType real = common::arithmetic_dtype(grad.dtype());
    const Tensor ones = ops.fill(ops.empty_like(rows, real), 1);
    const Tensor counts =
        ops.index_add(ops.zeros(Sizes{num_weights}, real, nullopt, grad.device()), 0, rows, ones);
    terms = ops.div(terms, ops.unsqueeze(ops.index_select(counts, 0, rows), 1));
  }
  const Tensor zeros = ops.zeros(Sizes{num_weights, width}, terms.dtype(), nullopt, grad.device());
  const Tensor sums = ops.index_add(zeros, 0, rows, terms);
  if (has_data(sums) && padding_idx >= 0 && padding_idx < num_weights) {
    ops.fill(ops.select(sums, 0, padding_idx), 0);
  }
  return ops.to(sums, grad.dtype());
}

Bags padded_embedding_bag(const Ops& ops, const Tensor& weight, const Tensor& indices,
                          const Tensor& offsets, bool scale_grad_by_freq, int64_t mode, bool sparse,
                          const OptionalTensor& per_sample_weights, bool include_last_offset,
                          optional<int64_t> padding_idx) {
  int64_t padding = -1;
  if (padding_idx) {
    const SymInt rows = weight.sym_size(0);
    const SymInt row = *padding_idx < 0 ? rows + *padding_idx : *padding_idx;
    if (row < 0 || row >= rows) {
      fail(OY_INVALID_ARGUMENT, "'padding_idx' is {}, but 'weight' has {} rows", *padding_idx,
           rows);
    }
    padding = row.value();
  }
  return ops.embedding_bag.call<Bags>(weight, indices, offsets, scale_grad_by_freq, mode, sparse,
                                      per_sample_weights, include_last_offset, padding);
}

Bags embedding_bag(const Ops& ops, const Tensor& weight, const Tensor& indices,
                   const Tensor& offsets, bool scale_grad_by_freq, int64_t mode, bool sparse,
                   const OptionalTensor& per_sample_weights, bool include_last_offset) {
  return padded_embedding_bag(ops, weight, indices, offsets, scale_grad_by_freq, mode, sparse,
                              per_sample_weights, include_last_offset, nullopt);
}

}  // namespace

void define_gathers(const Definer& define) {
  define.primitive("index.Tensor(Tensor self, Tensor?[] indices)", kOut | kDynamicShape);
  define.differentiable("_unsafe_index.Tensor(Tensor self, Tensor?[] indices)",
                        Alias{"index.Tensor"});
  define.primitive("index_select(Tensor self, int dim, Tensor index)", kOut);
  define.primitive("gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False)", kOut);
  define.composite("take(Tensor self, Tensor index)", take, kOut);
  define.implicit("take_along_dim(Tensor self, Tensor indices, int? dim=None)", take_along_dim);

  define.primitive(
      "embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, "
      "bool scale_grad_by_freq=False, bool sparse=False)",
      kOut);
  define.composite(
      "embedding_dense_backward(Tensor grad_output, Tensor indices, SymInt num_weights, "
      "SymInt padding_idx, bool scale_grad_by_freq)",
      embedding_backward);

  define.primitive(
      "_embedding_bag(Tensor weight, Tensor indices, Tensor offsets, "
      "bool scale_grad_by_freq=False, int mode=0, bool sparse=False, "
      "Tensor? per_sample_weights=None, bool include_last_offset=False, int padding_idx=-1) "
      "-> (Tensor, Tensor, Tensor, Tensor)",
      kOut);
  define.implicit(
      "embedding_bag(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, "
      "int mode=0, bool sparse=False, Tensor? per_sample_weights=None, "
      "bool include_last_offset=False) -> (Tensor, Tensor, Tensor, Tensor)",
      embedding_bag);
  define.implicit(
      "embedding_bag.padding_idx(Tensor weight, Tensor indices, Tensor offsets, "
      "bool scale_grad_by_freq, int mode, bool sparse, Tensor? per_sample_weights, "
      "bool include_last_offset, int? padding_idx) -> (Tensor, Tensor, Tensor, Tensor)",
      padded_embedding_bag);
}

}  // namespace opyard::aten
