// embedding, gather and index by index_select, and index_select by each of them. The kernel that
// reads the elements also checks the indices, so each index must reach it as it was given.
#include "aten/decompositions/needs.hpp"
#include "aten/decompositions/results.hpp"
#include "aten/decompositions/term.hpp"
#include "common/indexing/indexing.hpp"
#include "common/strides.hpp"

namespace opyard::aten::decomposed {
namespace {

Tensor on_device_of(const Ops& ops, const Tensor& index, const Tensor& self) {
  return is_host_scalar(index) ? ops.fill(self.new_empty({}, DType::Int64), value_of(index))
                               : index;
}

Tensor places_by(const Ops& ops, const Tensor& self, int64_t count, int64_t step) {
  return ops.arange(0, count * step, step, DType::Int64, nullopt, self.device());
}

// index * step. It is looked up in a table, so that an index outside the dimension is an error.
Term offsets_of(const Ops& ops, const Tensor& index, int64_t size, int64_t step) {
  const Tensor table = places_by(ops, index, size, step);
  return {ops, ops.view(ops.index_select(table, 0, ops.flattened(index)), index.sizes())};
}

Tensor embedding_by_selecting(const Ops& ops, const Tensor& weight, const Tensor& indices,
                              SymInt padding_idx, bool scale_grad_by_freq, bool sparse) {
  const Wanted wanted =
      rules::embedding(weight, indices, padding_idx, scale_grad_by_freq, sparse).output();
  const Tensor rows = indices.dim() > 1 ? ops.flattened(indices) : indices;
  return ops.unsafe_view(ops.index_select(weight, 0, rows), wanted.sizes);
}

OrDecline<Tensor> gather_by_selecting(const Ops& ops, const Tensor& self, int64_t dim,
                                      const Tensor& index, bool sparse_grad) {
  const Wanted wanted = rules::gather(self, dim, index, sparse_grad).output();
  if (is_host_scalar(self)) return decline;
  if (index.numel() == 0) return wanted.empty_beside(self);
  const DimList sizes = self.dim() == 0 ? DimList{1} : DimList(self.sizes());
  const DimList steps = common::contiguous_strides(sizes.span());
  const size_t along = wrap_dim(dim, self);
  Term offsets = offsets_of(ops, on_device_of(ops, index, self), sizes[along], steps[along]);
  for (size_t other = 0; other < wanted.sizes.size(); ++other) {
    if (other == along || wanted.sizes[other] == 1) continue;
    DimList line(wanted.sizes.size(), 1);
    line[other] = wanted.sizes[other];
    offsets = offsets + Term(ops, ops.view(places_by(ops, self, line[other], steps[other]), line));
  }
  return ops.unsafe_view(ops.index_select(ops.flattened(self), 0, ops.flattened(offsets.tensor())),
                         wanted.sizes);
}

// A negative index counts from the end. One that is out of range stays as it is, for the message.
Tensor counted_from_front(const Ops& ops, const Tensor& index, int64_t size) {
  const Term given(ops, ops.as(index, DType::Int64));
  const auto length = static_cast<double>(size);
  return where(less(given, 0), where(less(given, -length), given, given + length), given).tensor();
}

// The indexed dimensions become the first one of a table, whose slices are then selected.
Tensor index_by_selecting(const Ops& ops, const Tensor& self, const rules::Indices& indices) {
  const rules::Gather plan =
      rules::index(self, indices, [&](const Tensor& mask) { return ops.nonzero(mask); });
  const Wanted wanted = plan.output();
  const auto& [walk, follows, lookups, wraps] = plan.places;
  if (common::has_no_elements(wanted.sizes.span())) return wanted.empty_beside(self);

  DimList order;
  optional<Term> rows;
  DimList table{1};
  for (auto lookup = lookups.rbegin(); lookup != lookups.rend(); ++lookup) {
    const int64_t size = self.sizes()[lookup->dim];
    const Tensor index = counted_from_front(ops, on_device_of(ops, lookup->index, self), size);
    const Term part =
        lookups.size() == 1 ? Term(ops, index) : offsets_of(ops, index, size, table[0]);
    rows = rows ? *rows + part : part;
    order.insert(0, static_cast<int64_t>(lookup->dim));
    table[0] *= size;
  }
  common::Order inward = common::row_major_order(follows.size());
  std::ranges::stable_partition(inward, [&](size_t dim) { return follows[dim] >= 0; });
  for (const int dim : follows) {
    if (dim == rules::Places::kNone) continue;
    order.push_back(dim);
    table.push_back(self.size(dim));
  }
  const Tensor slices = ops.index_select(ops.reshape(ops.permute(self, order), table), 0,
                                         ops.flattened(rows->tensor()));
  const DimList strides = common::dense_strides(wanted.sizes.span(), inward);
  return as_result(ops, slices.as_strided(wanted.sizes, strides, slices.storage_offset()), wanted);
}

// `kSelect` gets a tensor with dimensions, a `dim` that is not negative, and the result's sizes.
template <Tensor (*kSelect)(const Ops&, const Tensor&, int64_t, const Tensor&, IntList)>
OrDecline<Tensor> index_select_by(const Ops& ops, const Tensor& self, int64_t dim,
                                  const Tensor& index) {
  const Wanted wanted = rules::index_select(self, dim, index).output();
  if (is_host_scalar(self)) return decline;
  if (common::has_no_elements(wanted.sizes.span())) return wanted.empty_beside(self);
  const Tensor selected = kSelect(ops, self.dim() == 0 ? ops.unsqueeze(self, 0) : self,
                                  static_cast<int64_t>(wrap_dim(dim, self)),
                                  ops.flattened(on_device_of(ops, index, self)),
                                  self.dim() == 0 ? DimList{1}.span() : wanted.sizes.span());
  return as_result(ops, self.dim() == 0 ? ops.squeeze(selected, 0) : selected, wanted);
}

Tensor select_rows(const Ops& ops, const Tensor& self, int64_t dim, const Tensor& index,
                   IntList sizes) {
  const Tensor table = ops.reshape(ops.transpose(self, 0, dim), DimList{self.size(dim), -1});
  DimList exchanged(sizes);
  std::swap(exchanged[0], exchanged[dim]);
  return ops.transpose(ops.view(ops.embedding(table, index), exchanged), 0, dim);
}

Tensor select_elements(const Ops& ops, const Tensor& self, int64_t dim, const Tensor& index,
                       IntList sizes) {
  DimList line(sizes.size(), 1);
  line[dim] = sizes[dim];
  return ops.gather(self, dim, ops.expand(ops.view(index, line), sizes));
}

// A negative index must be an error, and so is moved out of the range in which it would wrap.
Tensor select_by_index(const Ops& ops, const Tensor& self, int64_t dim, const Tensor& index,
                       IntList /*sizes*/) {
  const Term given(ops, ops.as(index, DType::Int64));
  rules::Indices indices(static_cast<size_t>(dim));
  indices.emplace_back(where(less(given, 0), static_cast<double>(self.size(dim)), given).tensor());
  return ops.index(self, indices);
}

}  // namespace

void decompose_gathers(const Definer& define) {
  using enum DType;
  const auto by = [](const char* name, size_t index) {
    return Needs(kAllKinds).own({name, kCopy}).argument(index, {Int64, Int32});
  };
  const char* select = "index_select";
  define.decomposition("embedding", embedding_by_selecting, by(select, 1).in(Int64, {kCopy}));
  define.decomposition("gather", gather_by_selecting,
                       by(select, 2).in(Int64, {select, kArange, kAdd, kCopy, kFill}));
  define.decomposition("index.Tensor", index_by_selecting,
                       by(select, 1).in(Int64, {select, kArange, kAdd, kLt, kWhere, kCopy, kFill}));
  define.decomposition(select, index_select_by<select_by_index>,
                       by("index.Tensor", 2).in(Int64, {kLt, kWhere, kCopy, kFill}));
  define.decomposition(
      select, index_select_by<select_elements>,
      Needs(kAllKinds).own({"gather"}).in(Int64, {kFill}).argument(2, {Int64, Int32}));
  define.decomposition(select, index_select_by<select_rows>, by("embedding", 2).in(Int64, {kFill}));
}

}  // namespace opyard::aten::decomposed
