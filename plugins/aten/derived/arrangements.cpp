// More ways to shape, join and lay out tensors.
#include "aten/derived/derived.hpp"

namespace opyard::aten::derived {
namespace {

// A vector becomes a row, and a matrix gets its third dimension last.
template <int64_t kRank>
Tensor at_least(const Ops& ops, const Tensor& self) {
  Tensor view = self;
  while (view.dim() < kRank) view = ops.unsqueeze(view, view.dim() == 2 ? 2 : 0);
  return view;
}

template <int64_t kRank>
Tensors each_at_least(const Ops& ops, const Tensors& tensors) {
  Tensors views;
  for (const Tensor& tensor : tensors) views.push_back(at_least<kRank>(ops, tensor));
  return views;
}

Tensor hstack(const Ops& ops, const Tensors& tensors) {
  const bool joins_columns = !tensors.empty() && tensors[0].dim() > 1;
  return ops.concatenate(each_at_least<1>(ops, tensors), joins_columns ? 1 : 0);
}

Tensor vstack(const Ops& ops, const Tensors& tensors) {
  return ops.concatenate(each_at_least<2>(ops, tensors));
}

Tensor dstack(const Ops& ops, const Tensors& tensors) {
  return ops.concatenate(each_at_least<3>(ops, tensors), 2);
}

Tensor column_stack(const Ops& ops, const Tensors& tensors) {
  Tensors columns;
  for (const Tensor& each : tensors) {
    columns.push_back(each.dim() > 1 ? each : ops.unsqueeze(ops.flattened(each), 1));
  }
  return ops.concatenate(columns, 1);
}

Tensor pad_sequence(const Ops& ops, const Tensors& sequences, bool batch_first, double value,
                    std::string_view side) {
  if (side != "left" && side != "right") {
    fail(OY_INVALID_ARGUMENT, R"('padding_side' is "{}", but must be "left" or "right")", side);
  }
  SymInt longest = 0;
  for (const Tensor& each : sequences) longest = sym_max(longest, each.sym_size(0));
  Tensors padded;
  for (const Tensor& each : sequences) {
    std::vector<SymInt> amounts(2 * each.dim(), 0);
    amounts[amounts.size() - (side == "left" ? 2 : 1)] = longest - each.sym_size(0);
    padded.push_back(ops.pad(ops.as(each, sequences[0].dtype()), amounts, value));
  }
  return ops.contiguous(ops.stack(padded, batch_first ? 0 : 1));
}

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

Tensor channel_shuffle(const Ops& ops, const Tensor& self, SymInt groups) {
  if (self.dim() < 3 || groups <= 0 || self.sym_size(1) % groups != 0) {
    fail(OY_INVALID_ARGUMENT,
         "the shape is {}, but must be a batch of images whose channels make {} equal groups",
         self.sym_sizes(), groups);
  }
  SymDims grouped(self.sym_sizes());
  grouped[1] = grouped[1] / groups;
  grouped.insert(1, groups);
  const Tensor turned = ops.transpose(ops.view(self, grouped), 1, 2);
  const Tensor out = ops.unsafe_view(ops.clone(turned, MemoryFormat::Contiguous), self.sym_sizes());
  return in_format(ops, out, nearest_format(self));
}

// `order` lists the dimensions as they lie in memory, from the outermost.
Tensor empty_permuted(const Ops& ops, SymIntList size, IntList order, optional<DType> dtype,
                      optional<Layout> layout, optional<Device> device, optional<bool> pin_memory) {
  DimList dims;
  for (int64_t dim = 0; dim < std::ssize(size); ++dim) dims.push_back(dim);
  if (!std::ranges::is_permutation(order, dims)) {
    fail(OY_INVALID_ARGUMENT, "'physical_layout' is {}, but must be {} in some order", order, dims);
  }
  common::check_sizes(size);
  SymDims strides(size.size(), 0);
  SymInt step = 1;
  for (size_t place = order.size(); place-- > 0;) {
    strides[order[place]] = step;
    step = common::times(step, sym_max(size[order[place]], 1));
  }
  return ops.empty_strided(size, strides, dtype, layout, device, pin_memory);
}

Tensor itself(const Ops& /*ops*/, const Tensor& self) { return self; }

Tensor matrix_transpose(const Ops& ops, const Tensor& self) {
  if (self.dim() != 0) check_rank("self", self, 2, 2);
  return ops.t(self);
}

Tensor zeroed(const Ops& ops, const Tensor& self) { return ops.fill(ops.empty_like(self), 0); }

}  // namespace

void define_arrangements(const Definers& define) {
  const Definer& implicit = define.implicit;
  implicit("atleast_1d(Tensor self) -> Tensor", at_least<1>);
  implicit("atleast_2d(Tensor self) -> Tensor", at_least<2>);
  implicit("atleast_3d(Tensor self) -> Tensor", at_least<3>);
  implicit("atleast_1d.Sequence(Tensor[] tensors) -> Tensor[]", each_at_least<1>);
  implicit("atleast_2d.Sequence(Tensor[] tensors) -> Tensor[]", each_at_least<2>);
  implicit("atleast_3d.Sequence(Tensor[] tensors) -> Tensor[]", each_at_least<3>);
  implicit("hstack(Tensor[] tensors) -> Tensor", hstack);
  implicit("vstack(Tensor[] tensors) -> Tensor", vstack);
  implicit("row_stack(Tensor[] tensors) -> Tensor", vstack);
  implicit("dstack(Tensor[] tensors) -> Tensor", dstack);
  implicit("column_stack(Tensor[] tensors) -> Tensor", column_stack);
  implicit(
      "pad_sequence(Tensor[] sequences, bool batch_first=False, float padding_value=0., str "
      "padding_side=\"right\") -> Tensor",
      pad_sequence);
  implicit("diag(Tensor self, int diagonal=0) -> Tensor", diag);
  implicit.alias("moveaxis.int(Tensor(a) self, int source, int destination) -> Tensor(a)",
                 "movedim.int");
  implicit.alias("moveaxis.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)",
                 "movedim.intlist");
  implicit.alias("unsafe_chunk(Tensor self, int chunks, int dim=0) -> Tensor[]", "chunk");
  // There are no complex dtypes.
  implicit("conj(Tensor(a) self) -> Tensor(a)", itself);
  implicit("resolve_conj(Tensor(a) self) -> Tensor(a)", itself);
  implicit.alias("mH(Tensor(a) self) -> Tensor(a)", "mT");
  implicit.alias("adjoint(Tensor(a) self) -> Tensor(a)", "mT");
  implicit("matrix_H(Tensor(a) self) -> Tensor(a)", matrix_transpose);

  const Definer& fixed = define.fixed;
  fixed("diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor", diag_embed);
  fixed("channel_shuffle(Tensor self, SymInt groups) -> Tensor", channel_shuffle);
  fixed(
      "empty_permuted(SymInt[] size, int[] physical_layout, *, ScalarType? dtype=None, Layout? "
      "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
      empty_permuted);
  fixed("lift_fresh(Tensor(a) self) -> Tensor(a)", itself);
  fixed("zero(Tensor self) -> Tensor", zeroed);
  fixed.alias("unsafe_split.Tensor(Tensor self, SymInt split_size, int dim=0) -> Tensor[]",
              "split.Tensor");
}

}  // namespace opyard::aten::derived
