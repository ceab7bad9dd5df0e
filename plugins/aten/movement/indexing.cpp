// The rarer ways to index, made from those that backends implement.
#include "common/indexing/indexing.hpp"

#include <tuple>
#include <utility>

#include "aten/movement/movement.hpp"
#include "aten/stretches.hpp"
#include "common/dtypes.hpp"

namespace opyard::aten::movement {
namespace {

namespace rules = common::rules;
using rules::Indices;
using Bags = std::tuple<Tensor, Tensor, Tensor, Tensor>;

Tensor unsafe_index(const Operators& ops, const Tensor& self, const Indices& indices) {
  return ops.index(self, indices);
}

Tensor index_fill(const Operators& ops, const Tensor& self, int64_t dim, const Tensor& index,
                  const Scalar& value) {
  rules::check_dtype("index", index, DType::Int64);
  rules::check_index_vector("index", index);
  Indices indices(wrap_dim(dim, self));
  indices.emplace_back(index);
  const Tensor element =
      ops.fill(ops.empty(IntList(), self.dtype(), nullopt, self.device()), value);
  if (self.dim() > 0) return ops.index_put(self, indices, element);
  return ops.unsafe_view(ops.index_put(flattened(ops, self), indices, element), IntList());
}

SymDims masked_sizes(const Tensor& self, const Tensor& mask) {
  rules::check_dtype("mask", mask, DType::Bool);
  return common::broadcast(self.sym_sizes(), mask.sym_sizes());
}

Tensor masked_select(const Operators& ops, const Tensor& self, const Tensor& mask) {
  SymDims sizes = masked_sizes(self, mask);
  if (sizes.empty()) sizes.push_back(1);
  return ops.index(ops.expand(self, sizes), Indices{ops.expand(mask, sizes)});
}

Tensor masked_scatter(const Operators& ops, const Tensor& self, const Tensor& mask,
                      const Tensor& source) {
  const SymDims sizes = masked_sizes(self, mask);
  rules::check_dtype("source", source, self.dtype());
  const Tensor whole = ops.expand(self, sizes);
  if (!has_data(self)) return ops.clone(whole, MemoryFormat::Contiguous);
  const Tensor flat_mask = flattened(ops, ops.expand(mask, sizes));
  const Tensor flat = flattened(ops, whole);
  const Tensor values = flattened(ops, source);
  int64_t taken = 0;
  Tensors filled;
  for_each_stretch(ops, flat, [&](const auto& part) {
    const Tensor places = flattened(ops, ops.nonzero(part(flat_mask)));
    const int64_t first = std::exchange(taken, taken + places.numel());
    if (values.numel() < taken) {
      fail(OY_INVALID_ARGUMENT, "'mask' selects {} elements, but 'source' has only {}",
           ops.local_scalar.call<Scalar>(ops.sum(flat_mask, nullopt)), values.numel());
    }
    filled.push_back(ops.index_copy(part(flat), 0, places, ops.slice(values, 0, first, taken)));
  });
  // Autograd would refuse writes to the parts of one result.
  return ops.unsafe_view(filled.size() == 1 ? filled[0] : ops.cat(filled, 0), sizes);
}

int64_t count_classes(const Operators& ops, const Tensor& self) {
  if (known_equal(self.sym_numel(), 0) || !has_data(self)) {
    fail(known_equal(self.sym_numel(), 0) ? OY_INVALID_ARGUMENT : OY_DATA_DEPENDENT,
         "there are no values to tell the number of classes: give 'num_classes'");
  }
  const Tensor classes = ops.contiguous(ops.to(self, nullopt, nullopt, Device::cpu()));
  return common::plus(std::max<int64_t>(std::ranges::max(classes.values<int64_t>()), 0), 1);
}

Tensor one_hot(const Operators& ops, const Tensor& self, int64_t num_classes) {
  rules::check_dtype("self", self, DType::Int64);
  if (num_classes == -1) num_classes = count_classes(ops, self);
  if (num_classes <= 0) {
    fail(OY_INVALID_ARGUMENT, "'num_classes' is {}, but must be positive or -1", num_classes);
  }
  SymDims sizes(self.sym_sizes());
  sizes.push_back(num_classes);
  const Tensor zero = ops.zeros(IntList(), DType::Int64, nullopt, self.device());
  return ops.scatter_value(ops.expand(zero, sizes), -1, ops.unsqueeze(self, -1), 1);
}

Tensor embedding_backward(const Operators& ops, const Tensor& grad, const Tensor& indices,
                          SymInt num_weights, SymInt padding_idx, bool scale_grad_by_freq) {
  const SymInt width = grad.sym_size(-1);
  const Tensor rows = flattened(ops, indices);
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

Bags padded_embedding_bag(const Operators& ops, const Tensor& weight, const Tensor& indices,
                          const Tensor& offsets, bool scale_grad_by_freq, int64_t mode, bool sparse,
                          const optional<Tensor>& per_sample_weights, bool include_last_offset,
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

Bags embedding_bag(const Operators& ops, const Tensor& weight, const Tensor& indices,
                   const Tensor& offsets, bool scale_grad_by_freq, int64_t mode, bool sparse,
                   const optional<Tensor>& per_sample_weights, bool include_last_offset) {
  return padded_embedding_bag(ops, weight, indices, offsets, scale_grad_by_freq, mode, sparse,
                              per_sample_weights, include_last_offset, nullopt);
}

}  // namespace

void register_indexing(const Registrars& registrars) {
  registrars.differentiable("_unsafe_index.Tensor", unsafe_index);
  registrars.differentiable("masked_select", masked_select);
  const auto& kernels = registrars.explicit_autograd;
  kernels.kernel("index_fill.int_Scalar", index_fill);
  kernels.kernel("masked_scatter", masked_scatter);
  kernels.kernel("embedding_dense_backward", embedding_backward);
  registrars.implicit_autograd.kernel("one_hot", one_hot);
  registrars.implicit_autograd.kernel("embedding_bag", embedding_bag);
  registrars.implicit_autograd.kernel("embedding_bag.padding_idx", padded_embedding_bag);
}

}  // namespace opyard::aten::movement
