// The diagonals and triangles of matrices.
#include "aten/checks.hpp"
#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

Tensor diag_embed(const Ops& ops, const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2) {
  const SymInt side = self.sym_size(-1) + sym_max(offset, 0 - SymInt(offset));
  const size_t first = wrap_dim(dim1, self, 1);
  const size_t second = wrap_dim(dim2, self, 1);
  if (first == second) fail(OY_INVALID_ARGUMENT, "'dim1' and 'dim2' are both dimension {}", first);
  SymDims sizes(self.sym_sizes().first(self.dim() - 1));
  sizes.insert(std::min(first, second), side);
  sizes.insert(std::max(first, second), side);
  Tensor out = ops.zeros(sizes, self.dtype(), nullopt, self.device());
  if (has_data(out)) ops.copy(ops.diagonal(out, offset, dim1, dim2), self);
  return out;
}

Tensor diag(const Ops& ops, const Tensor& self, int64_t diagonal) {
  if (self.dim() == 1) return diag_embed(ops, self, diagonal, 0, 1);
  if (self.dim() != 2) {
    fail(OY_INVALID_ARGUMENT, "the shape is {}, but must be that of a vector or a matrix",
         self.sym_sizes());
  }
  return ops.clone(ops.diagonal(self, diagonal), MemoryFormat::Contiguous);
}

Tensor diagflat(const Ops& ops, const Tensor& self, int64_t offset) {
  return ops.diag_embed(ops.flattened(self), offset);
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
    bands.push_back(ops.constant_pad(matrix, Sizes{before, width - before - columns}));
    before = before + columns;
  }
  return ops.cat(bands);
}

// With `wrap`, a tall matrix gets a new diagonal after each gap of one row.
Tensor fill_diagonal(const Ops& ops, const Tensor& self, const Scalar& value, bool wrap) {
  check_rank("self", self, 2);
  if (self.dim() > 2) check_shape("self", self, SymDims(self.dim(), self.sym_size(0)).span());
  Tensor diagonal = self;
  while (diagonal.dim() > 1) diagonal = ops.diagonal(diagonal);
  ops.fill(diagonal, value);
  if (!wrap || self.sym_numel() == 0) return self;
  const int64_t period = self.size(1) + 1;
  for (int64_t row = period; row < self.size(0); row += period) {
    ops.fill(ops.diagonal(self, -row), value);
  }
  return self;
}

Tensor trace(const Ops& ops, const Tensor& self) {
  common::check_kind(self.dtype(), common::kNumbers);
  if (self.dim() != 2) {
    fail(OY_INVALID_ARGUMENT, "the shape is {}, but must be that of a matrix", self.sym_sizes());
  }
  return ops.sum(ops.diagonal(self), nullopt);
}

}  // namespace

void define_diagonals(const Definer& define) {
  define.primitive("tril(Tensor self, SymInt diagonal=0)", kInPlace | kOut);
  define.primitive("triu(Tensor self, SymInt diagonal=0)", kInPlace | kOut);

  define.composite("diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1)", diag_embed);
  define.implicit("diag(Tensor self, int diagonal=0)", diag);
  define.implicit("diagflat(Tensor self, int offset=0)", diagflat);
  define.composite("block_diag(Tensor[] tensors)", block_diag);
  define.implicit(
      "fill_diagonal_(Tensor(a!) self, Scalar fill_value, bool wrap=False) -> Tensor(a!)",
      fill_diagonal);
  define.composite("trace(Tensor self)", trace);
}

}  // namespace opyard::aten
