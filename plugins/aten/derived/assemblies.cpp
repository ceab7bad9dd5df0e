// Turning tensors, cutting them up, and building larger ones of them.
#include "aten/derived/derived.hpp"

namespace opyard::aten::derived {
namespace {

Tensor narrow_copy(const Ops& ops, const Tensor& self, int64_t dim, SymInt start, SymInt length) {
  return ops.clone(ops.narrow(self, dim, start, length), MemoryFormat::Contiguous);
}

Tensor rot90(const Ops& ops, const Tensor& self, int64_t k, IntList dims) {
  check_rank("self", self, 2);
  if (dims.size() != 2 || wrap_dim(dims[0], self) == wrap_dim(dims[1], self)) {
    fail(OY_INVALID_ARGUMENT, "'dims' is {}, but must be two different dimensions", dims);
  }
  const int64_t turns = (k % 4 + 4) % 4;
  if (turns == 0) return ops.clone(self, MemoryFormat::Contiguous);
  if (turns == 2) return ops.flip(self, dims);
  return ops.transpose(ops.flip(self, dims.subspan(turns == 1 ? 1 : 0, 1)), dims[0], dims[1]);
}

template <int64_t kDim>
Tensor flip(const Ops& ops, const Tensor& self) {
  check_rank("self", self, kDim + 1);
  return ops.flip(self, DimList{kDim});
}

// A vector counts as a row.
template <bool kIsHorizontal>
int64_t split_dim(const Tensor& self) {
  check_rank("self", self, kIsHorizontal ? 1 : 2);
  return kIsHorizontal && self.dim() > 1 ? 1 : 0;
}

template <bool kIsHorizontal>
Tensors split_evenly(const Ops& ops, const Tensor& self, int64_t sections) {
  const int64_t dim = split_dim<kIsHorizontal>(self);
  if (sections <= 0 || self.sym_size(dim) % sections != 0) {
    fail(OY_INVALID_ARGUMENT, "dimension {} of shape {} cannot be cut into {} equal sections", dim,
         self.sym_sizes(), sections);
  }
  return ops.split_in_sections.call<Tensors>(self, sections, dim);
}

template <bool kIsHorizontal>
Tensors split_at(const Ops& ops, const Tensor& self, IntList indices) {
  return ops.split_at.call<Tensors>(self, indices, split_dim<kIsHorizontal>(self));
}

Tensor block_diag(const Ops& ops, const Tensors& tensors) {
  if (tensors.empty()) return ops.empty(Sizes{1, 0});
  const auto extent = [](const Tensor& block, int64_t dim) {
    return block.dim() < -dim ? SymInt(1) : block.sym_size(dim);
  };
  DType dtype = tensors[0].dtype();
  SymInt width = 0;
  for (const Tensor& block : tensors) {
    check_rank("tensors", block, 0, 2);
    dtype = common::promote(dtype, block.dtype());
    width = common::plus(width, extent(block, -1));
  }
  Tensors bands;
  SymInt before = 0;
  for (const Tensor& block : tensors) {
    const SymInt columns = extent(block, -1);
    const Tensor matrix = ops.reshape(ops.as(block, dtype), Sizes{extent(block, -2), columns});
    bands.push_back(ops.pad(matrix, Sizes{before, width - before - columns}));
    before = before + columns;
  }
  return ops.concatenate(bands);
}

Tensor cartesian_prod(const Ops& ops, const Tensors& tensors) {
  for (const Tensor& each : tensors) check_rank("tensors", each, 1, 1);
  if (tensors.size() == 1) return tensors[0];
  auto columns = ops.meshgrid.call<Tensors>(tensors, "ij");
  for (Tensor& column : columns) column = ops.flattened(column);
  return ops.stack(columns, 1);
}

Tensor diagflat(const Ops& ops, const Tensor& self, int64_t offset) {
  return ops.diag_embed(ops.flattened(self), offset);
}

}  // namespace

void define_assemblies(const Definers& define) {
  define.fixed("narrow_copy(Tensor self, int dim, SymInt start, SymInt length) -> Tensor",
               narrow_copy);
  define.fixed("rot90(Tensor self, int k=1, int[] dims=[0, 1]) -> Tensor", rot90);
  define.fixed("block_diag(Tensor[] tensors) -> Tensor", block_diag);

  const Definer& implicit = define.implicit;
  implicit("flipud(Tensor self) -> Tensor", flip<0>);
  implicit("fliplr(Tensor self) -> Tensor", flip<1>);
  implicit("hsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]", split_evenly<true>);
  implicit("vsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]", split_evenly<false>);
  implicit("hsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]", split_at<true>);
  implicit("vsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]", split_at<false>);
  implicit("cartesian_prod(Tensor[] tensors) -> Tensor", cartesian_prod);
  implicit("diagflat(Tensor self, int offset=0) -> Tensor", diagflat);
}

}  // namespace opyard::aten::derived
