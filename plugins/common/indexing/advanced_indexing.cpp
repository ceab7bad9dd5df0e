// index and index_put: NumPy's advanced indexing, with a tensor, a mask or None for each dimension.
#include "common/indexing/indexing.hpp"
#include "common/strides.hpp"

namespace opyard::common::rules {
namespace {

using SymDims = Dims<SymInt>;

bool is_mask(const std::optional<Tensor>& index) {
  return index && (index->dtype() == DType::Bool || index->dtype() == DType::UInt8);
}

void check_index(const Tensor& self, size_t dim, size_t number, const Tensor& index) {
  if (!is_mask(index)) {
    if (index.dtype() == DType::Int64 || index.dtype() == DType::Int32) return;
    fail(OY_OUT_OF_RANGE, "index {} is {}, but must be int64 or int32, or a bool or uint8 mask",
         number, index.dtype());
  }
  const SymIntList rest = self.sym_sizes().subspan(dim);
  const size_t rank = index.sym_sizes().size();
  if (rank > rest.size() || !same(index.sym_sizes(), rest.first(rank))) {
    fail(OY_OUT_OF_RANGE,
         "index {} is a mask of shape {}, which does not match {} from dimension {} on", number,
         index.sym_sizes(), self.sym_sizes(), dim);
  }
}

// One for each indexed dimension, with the strides left out. A mask stands for several.
std::vector<Lookup> lookups_of(const Tensor& self, const Indices& indices, const Nonzero& nonzero) {
  std::vector<Lookup> lookups;
  size_t dim = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    if (dim >= self.sym_sizes().size()) {
      fail(OY_OUT_OF_RANGE, "there are too many indices for the shape {}", self.sym_sizes());
    }
    if (indices[i]) check_index(self, dim, i, *indices[i]);
    if (!is_mask(indices[i])) {
      if (indices[i]) lookups.push_back({*indices[i], {}, dim});
      ++dim;
      continue;
    }
    const Tensor& mask = *indices[i];
    if (mask.dim() == 0) {
      fail(OY_INVALID_ARGUMENT, "index {} is a mask without dimensions: aten::unsqueeze adds one",
           i);
    }
    const Tensor rows = nonzero ? nonzero(mask) : mask.new_empty({1, mask.dim()}, DType::Int64);
    for (int64_t column = 0; column < mask.dim(); ++column) {
      const SymInt offset = rows.sym_storage_offset() + rows.sym_stride(1) * column;
      lookups.push_back(
          {rows.as_strided({rows.sym_size(0)}, {rows.sym_stride(0)}, offset), {}, dim++});
    }
  }
  if (lookups.empty()) fail(OY_OUT_OF_RANGE, "'indices' holds no tensor, but needs at least one");
  return lookups;
}

SymDims common_sizes(const std::vector<Lookup>& lookups) {
  SymDims sizes;
  try {
    for (const Lookup& each : lookups) sizes = broadcast(sizes.span(), each.index.sym_sizes());
  } catch (const Error& error) {
    if (error.code() != OY_INVALID_ARGUMENT) throw;
    fail(OY_OUT_OF_RANGE, "the indices do not fit together: {}", error.what());
  }
  return sizes;
}

// The indices' common shape takes the place of the indexed dimensions if those are neighbours, and
// otherwise comes first.
Places places_of(const Tensor& self, const Indices& indices, const Nonzero& nonzero) {
  Places places{.lookups = lookups_of(self, indices, nonzero), .wraps = true};
  const SymDims shape = common_sizes(places.lookups);
  const size_t first = places.lookups.front().dim;
  const size_t at = places.lookups.back().dim - first + 1 == places.lookups.size() ? first : 0;

  DimSet indexed;
  for (const Lookup& lookup : places.lookups) {
    indexed[lookup.dim] = true;
    if (known_equal(self.sym_sizes()[lookup.dim], 0) && nonzero &&
        known_less(0, element_count(shape.span()))) {
      fail(OY_OUT_OF_RANGE, "dimension {} of the shape {} is empty, so no index is in range",
           lookup.dim, self.sym_sizes());
    }
  }
  for (int dim = 0; dim < self.dim(); ++dim) {
    if (indexed[dim]) continue;
    places.sizes.push_back(self.sym_sizes()[dim]);
    places.follows.push_back(dim);
  }
  for (size_t i = 0; i < shape.size(); ++i) {
    places.sizes.insert(at + i, shape[i]);
    places.follows.insert(at + i, Places::kNone);
  }
  for (Lookup& lookup : places.lookups) {
    const SymDims own =
        broadcast_strides(lookup.index.sym_sizes(), lookup.index.sym_strides(), shape);
    lookup.strides = SymDims(places.sizes.size(), 0);
    std::ranges::copy(own, lookup.strides.begin() + at);
  }
  return places;
}

}  // namespace

Gather index(const Tensor& self, const Indices& indices, const Nonzero& nonzero) {
  Places places = places_of(self, indices, nonzero);
  // The result is laid out as for a pointwise operator on `self` and the indices.
  std::vector<SymDims> operands(1);
  for (const int dim : places.follows) {
    operands[0].push_back(dim == Places::kNone ? 0 : self.sym_strides()[dim]);
  }
  const SymIntList sizes = places.sizes;
  const auto first = static_cast<size_t>(std::ranges::find(places.follows, Places::kNone) -
                                         places.follows.begin());
  const auto end = first + static_cast<size_t>(std::ranges::count(places.follows, Places::kNone));
  for (const Lookup& lookup : places.lookups) {
    SymDims& strides = operands.emplace_back(lookup.strides);
    // PyTorch reshapes an index to the result's rank, and so gives it strides where a size is 1.
    for (size_t dim = 0; dim < sizes.size() && first != end; ++dim) {
      if (!known_equal(sizes[dim], 1)) continue;
      if (dim < first) strides[dim] = times(strides[first], sizes[first]);
      if (dim >= end) strides[dim] = strides[end - 1];
    }
  }
  const SymDims strides = dense_strides(sizes, suggested_order(sizes, operands));
  return {&self, std::move(places), strides};
}

Scatter index_put(const Tensor& self, const Indices& indices, const Tensor& values, bool accumulate,
                  const Nonzero& nonzero) {
  Scatter plan{&self, places_of(self, indices, nonzero), values};
  plan.combine = accumulate ? Combine::Add : Combine::Replace;
  plan.strides = preserved_strides<SymTensor>(self);
  const auto masks = std::ranges::count_if(indices, is_mask);
  const auto tensors = std::ranges::count_if(indices, [](const auto& i) { return i.has_value(); });
  // As in PyTorch, `x[mask] = number` converts.
  const bool fills =
      masks == 1 && tensors == 1 && !accumulate && known_equal(values.sym_numel(), 1);
  if (!fills) check_dtype("values", values, self.dtype());
  if (fills) {
    plan.source_strides = SymDims(plan.places.sizes.size(), 0);
  } else if (masks == 0 || nonzero) {
    if (!broadcasts_to(values.sym_sizes(), plan.places.sizes)) {
      fail(OY_INVALID_ARGUMENT,
           "'values' has shape {}, which does not broadcast to the {} that the indices select",
           values.sym_sizes(), plan.places.sizes);
    }
    plan.source_strides =
        broadcast_strides(values.sym_sizes(), values.sym_strides(), plan.places.sizes);
  }
  return plan;
}

}  // namespace opyard::common::rules
