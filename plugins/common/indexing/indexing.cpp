// The rules with one index tensor and one dimension.
#include "common/indexing/indexing.hpp"

#include <array>

#include "common/dtypes.hpp"

namespace opyard::common::rules {
namespace {

using SymDims = Dims<SymInt>;

// As if a 0-dimensional tensor were a vector.
SymDims sizes_of(const Tensor& tensor) {
  return tensor.dim() == 0 ? SymDims{1} : SymDims(tensor.sym_sizes());
}

SymDims strides_of(const Tensor& tensor) {
  return tensor.dim() == 0 ? SymDims{0} : SymDims(tensor.sym_strides());
}

// Such a result is empty, so no kernel would get to see the indices.
void check_has_places(const Tensor& self, size_t dim, const Places& places) {
  if (known_equal(sizes_of(self)[dim], 0) && known_less(0, element_count(places.sizes.span()))) {
    fail(OY_OUT_OF_RANGE, "dimension {} of the shape {} is empty, so no index is in range", dim,
         self.sym_sizes());
  }
}

// Whole slices along `dim`, one for each index.
Places slices(const Tensor& self, int64_t dim, const Tensor& index) {
  const size_t at = wrap_dim(dim, self);
  check_index_vector("index", index);
  check_index_dtype("index", index);
  Places places = walk_over(sizes_of(self));
  look_up_along(places, at, index);
  check_has_places(self, at, places);
  return places;
}

Scatter into_slices(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source) {
  const Places places = slices(self, dim, index);
  check_dtype("source", source, self.dtype());
  if (!same(sizes_of(source).span(), places.sizes)) {
    fail(OY_INVALID_ARGUMENT,
         "'source' has shape {}, but must have {}: that of 'self', with the length of 'index' in "
         "dimension {}",
         source.sym_sizes(), places.sizes, dim);
  }
  return {&self, places, source, strides_of(source)};
}

// In all dimensions other than `except`.
void check_covers(const char* name, const Tensor& tensor, const Tensor& index, size_t except) {
  const SymDims sizes = sizes_of(tensor);
  const SymDims walked = sizes_of(index);
  if (sizes.size() != walked.size()) {
    fail(OY_INVALID_ARGUMENT,
         "'index' has shape {}, but needs as many dimensions as the {} of '{}'", index.sym_sizes(),
         tensor.sym_sizes(), name);
  }
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (dim == except || walked[dim] <= sizes[dim]) continue;
    fail(OY_INVALID_ARGUMENT, "'index' has shape {}, which exceeds the {} of '{}' in dimension {}",
         index.sym_sizes(), tensor.sym_sizes(), name, dim);
  }
}

// One element for each index. As in PyTorch, an empty index may have any shape and dtype.
Places elements(const Tensor& self, int64_t dim, const Tensor& index) {
  const size_t at = wrap_dim(dim, self);
  Places places = walk_over(index.sym_sizes());
  if (has_no_elements(index.sym_sizes())) return places;
  check_index_dtype("index", index);
  check_covers("self", self, index, at);
  if (index.dim() > 0) places.follows[at] = Places::kNone;
  places.lookups.push_back({index, SymDims(index.sym_strides()), at});
  check_has_places(self, at, places);
  return places;
}

}  // namespace

void check_dtype(const char* name, const Tensor& tensor, DType wanted) {
  if (tensor.dtype() != wanted) {
    fail(OY_TYPE_MISMATCH, "'{}' is {}, but must be {}: convert it with aten::to.dtype", name,
         tensor.dtype(), wanted);
  }
}

void check_index_dtype(const char* name, const Tensor& index) {
  if (index.dtype() != DType::Int64 && index.dtype() != DType::Int32) {
    fail(OY_TYPE_MISMATCH, "'{}' is {}, but must be int64 or int32", name, index.dtype());
  }
}

void check_index_vector(const char* name, const Tensor& index) {
  if (index.dim() > 1) {
    fail(OY_OUT_OF_RANGE, "'{}' has shape {}, but must have at most one dimension", name,
         index.sym_sizes());
  }
}

Places walk_over(SymIntList sizes) {
  Places places{SymDims(sizes)};
  for (int dim = 0; dim < std::ssize(sizes); ++dim) places.follows.push_back(dim);
  return places;
}

void look_up_along(Places& places, size_t dim, const Tensor& index) {
  places.sizes[dim] = index.sym_numel();
  places.follows[dim] = Places::kNone;
  SymDims strides(places.sizes.size(), 0);
  strides[dim] = strides_of(index)[0];
  places.lookups.push_back({index, strides, dim});
}

Gather embedding(const Tensor& weight, const Tensor& indices, SymInt /*padding_idx*/,
                 bool /*scale_grad_by_freq*/, bool /*sparse*/) {
  if (weight.dim() != 2) {
    fail(OY_INVALID_ARGUMENT, "'weight' has shape {}, but must be a matrix", weight.sym_sizes());
  }
  check_index_dtype("indices", indices);
  Places places{SymDims(indices.sym_sizes()), Dims<int>(indices.sym_sizes().size(), Places::kNone)};
  places.sizes.push_back(weight.sym_size(1));
  places.follows.push_back(1);
  places.lookups.push_back({indices, SymDims(indices.sym_strides()), 0});
  places.lookups[0].strides.push_back(0);
  return {&weight, std::move(places)};
}

Gather index_select(const Tensor& self, int64_t dim, const Tensor& index) {
  Places places = slices(self, dim, index);
  if (self.dim() > 0) return {&self, std::move(places)};
  if (index.sym_numel() != 1) {
    fail(OY_INVALID_ARGUMENT, "a 0-dimensional tensor takes one index, not {}", index.sym_numel());
  }
  return {&self, {.lookups = {{index, {}, 0}}}};
}

Gather gather(const Tensor& self, int64_t dim, const Tensor& index, bool /*sparse_grad*/) {
  return {&self, elements(self, dim, index)};
}

Scatter index_add(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                  const Scalar& alpha) {
  Scatter plan = into_slices(self, dim, index, source);
  check_fits("alpha", alpha, self.dtype());
  plan.combine = Combine::Add;
  plan.alpha = self.dtype() == DType::Bool ? Scalar(alpha.to<bool>()) : alpha;
  return plan;
}

Scatter index_copy(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source) {
  check_dtype("index", index, DType::Int64);
  return into_slices(self, dim, index, source);
}

Scatter scatter(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src) {
  Places places = elements(self, dim, index);
  check_dtype("src", src, self.dtype());
  if (!places.lookups.empty()) check_covers("src", src, index, OY_MAX_DIMS);
  return {&self, std::move(places), src, strides_of(src)};
}

Scatter scatter_value(const Tensor& self, int64_t dim, const Tensor& index, const Scalar& value) {
  Places places = elements(self, dim, index);
  if (!places.lookups.empty()) check_fits("value", value, self.dtype());
  return {&self, std::move(places), wrap_number(self.host(), value),
          SymDims(index.sym_sizes().size(), 0)};
}

Scatter scatter_add(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src) {
  return scatter_reduce(self, dim, index, src, "sum", true);
}

Scatter scatter_reduce(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src,
                       std::string_view reduce, bool include_self) {
  using enum Combine;
  constexpr std::array<std::pair<std::string_view, Combine>, 7> kNames = {{{"sum", Add},
                                                                           {"prod", Multiply},
                                                                           {"mean", Mean},
                                                                           {"amax", Max},
                                                                           {"amin", Min},
                                                                           {"max", Max},
                                                                           {"min", Min}}};
  const auto* named = std::ranges::find_if(kNames, [&](auto each) { return each.first == reduce; });
  if (named == kNames.end()) {
    fail(OY_INVALID_ARGUMENT,
         "'reduce' is \"{}\", but must be \"sum\", \"prod\", \"mean\", \"amax\" or \"amin\"",
         reduce);
  }
  Scatter plan = scatter(self, dim, index, src);
  if (named->second == Mean) check_kind(self.dtype(), kNumbers);
  plan.combine = named->second;
  plan.includes_self = include_self;
  return plan;
}

}  // namespace opyard::common::rules
