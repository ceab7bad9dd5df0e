// Finding, reading and writing the elements that a mask selects.
#include <utility>

#include "aten/definer.hpp"
#include "aten/stretches.hpp"
#include "common/indexing/indexing.hpp"

namespace opyard::aten {
namespace {

using rules::Indices;

Tensor nonzero_static(const Ops& ops, const Tensor& self, SymInt size, int64_t fill_value) {
  Tensor out = ops.fill(ops.empty(Sizes{size, self.dim()}, DType::Int64, nullopt, self.device()),
                        fill_value);
  if (!has_data(out)) return out;
  const Tensor found = ops.slice(ops.nonzero(self), 0, 0, size);
  ops.copy(ops.narrow(out, 0, 0, found.size(0)), found);
  return out;
}

Tensors indices_where(const Ops& ops, const Tensor& condition) {
  const Tensor places = ops.nonzero(condition.dim() == 0 ? ops.unsqueeze(condition, 0) : condition);
  Tensors columns;
  for (int64_t dim = 0; dim < std::max<int64_t>(condition.dim(), 1); ++dim) {
    columns.push_back(ops.select(places, 1, dim));
  }
  return columns;
}

SymDims masked_sizes(const Tensor& self, const Tensor& mask) {
  rules::check_dtype("mask", mask, DType::Bool);
  return common::broadcast(self.sym_sizes(), mask.sym_sizes());
}

Tensor masked_select(const Ops& ops, const Tensor& self, const Tensor& mask) {
  SymDims sizes = masked_sizes(self, mask);
  if (sizes.empty()) sizes.push_back(1);
  return ops.index(ops.expand(self, sizes), Indices{ops.expand(mask, sizes)});
}

Tensor masked_scatter(const Ops& ops, const Tensor& self, const Tensor& mask,
                      const Tensor& source) {
  const SymDims sizes = masked_sizes(self, mask);
  rules::check_dtype("source", source, self.dtype());
  const Tensor whole = ops.expand(self, sizes);
  if (!has_data(self)) return ops.clone(whole, MemoryFormat::Contiguous);
  const Tensor flat_mask = ops.flattened(ops.expand(mask, sizes));
  const Tensor flat = ops.flattened(whole);
  const Tensor values = ops.flattened(source);
  int64_t taken = 0;
  Tensors filled;
  for_each_stretch(ops, flat, [&](const auto& part) {
    const Tensor places = ops.flattened(ops.nonzero(part(flat_mask)));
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

}  // namespace

void define_masks(const Definer& define) {
  define.primitive("nonzero(Tensor self)", kOut | kDynamicShape | kNoGradient);
  define.implicit("argwhere(Tensor self)", Alias{"nonzero"}, kDynamicShape);
  define.composite("nonzero_static(Tensor self, *, SymInt size, int fill_value=-1)",
                   nonzero_static);
  define.implicit("where(Tensor condition) -> Tensor[]", indices_where);
  define.differentiable("masked_select(Tensor self, Tensor mask)", masked_select,
                        kOut | kDynamicShape);
  define.composite("masked_scatter(Tensor self, Tensor mask, Tensor source)", masked_scatter,
                   kInPlace | kOut);
}

}  // namespace opyard::aten
