// tril, triu and flip.
#include <algorithm>

#include "aten/decompositions/needs.hpp"
#include "aten/decompositions/results.hpp"
#include "aten/decompositions/triangle.hpp"
#include "common/shape.hpp"

namespace opyard::aten::decomposed {
namespace {

Tensor tril_by_fills(const Ops& ops, const Tensor& self, int64_t diagonal) {
  Tensor result = copied_to_result(ops, self, rules::tril(self, 0).output());
  fill_above(ops, result, diagonal, 0);
  return result;
}

Tensor triu_by_fills(const Ops& ops, const Tensor& self, int64_t diagonal) {
  Tensor result = copied_to_result(ops, self, rules::triu(self, 0).output());
  fill_above(ops, ops.transpose(result, -2, -1), -std::max(diagonal, -INT64_MAX), 0);
  return result;
}

Tensor flip_by_selecting(const Ops& ops, const Tensor& self, IntList dims) {
  const rules::Flip plan = rules::flip(self, dims);
  Tensor flipped = self;
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    if (!plan.dims[dim] || self.size(dim) < 2) continue;
    flipped = ops.index_select(
        flipped, dim, ops.arange(self.size(dim) - 1, -1, -1, DType::Int64, nullopt, self.device()));
  }
  return (flipped.shares_storage(self) ? copied_to_result : as_result)(ops, flipped, plan.output());
}

}  // namespace

void fill_above(const Ops& ops, const Tensor& matrices, int64_t diagonal, const Scalar& value) {
  const int64_t rows = matrices.size(-2);
  const int64_t columns = matrices.size(-1);
  // `count` blocks, each `step` further down the diagonal than the last.
  const auto fill = [&](int64_t top, int64_t left, int64_t height, int64_t width, int64_t count = 1,
                        int64_t step = 0) {
    if (matrices.numel() == 0 || height <= 0 || width <= 0 || count == 0) return;
    DimList sizes(matrices.sizes().first(matrices.dim() - 2));
    DimList strides(matrices.strides().first(matrices.dim() - 2));
    const int64_t down = matrices.stride(-2);
    const int64_t across = matrices.stride(-1);
    sizes.append(std::array{count, height, width});
    strides.append(std::array{step * (down + across), down, across});
    const int64_t offset = matrices.storage_offset() + top * down + left * across;
    ops.fill(matrices.as_strided(sizes, strides, offset), value);
  };
  // What is left is the square through whose corners the diagonal runs.
  const int64_t top = -std::clamp<int64_t>(diagonal, -rows, 0);
  const int64_t left = std::clamp<int64_t>(diagonal, 0, columns);
  const int64_t side = std::min(rows - top, columns - left);
  fill(0, 0, top, columns);
  fill(top, left + side, side, columns - left - side);
  for (int64_t size = 1; size < side; size *= 2) {
    const int64_t count = side / (2 * size);
    const int64_t done = count * 2 * size;
    fill(top, left + size, size, size, count, 2 * size);
    fill(top + done, left + done + size, size, side - done - size);
  }
}

void decompose_rearrangements(const Definer& define) {
  define.decomposition("tril", tril_by_fills, Needs(kAllKinds).own({kCopy, kFill}));
  define.decomposition("triu", triu_by_fills, Needs(kAllKinds).own({kCopy, kFill}));
  define.decomposition("flip", flip_by_selecting,
                       Needs(kAllKinds).own({"index_select", kCopy}).in(DType::Int64, {kArange}));
}

}  // namespace opyard::aten::decomposed
