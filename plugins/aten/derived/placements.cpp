// Putting values at chosen places. The scatters and index_put check the indices.
#include "aten/derived/derived.hpp"
#include "common/indexing/indexing.hpp"

namespace opyard::aten::derived {
namespace {

namespace rules = common::rules;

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

Tensor max_unpool2d(const Ops& ops, const Tensor& self, const Tensor& indices,
                    SymIntList output_size) {
  check_rank("self", self, 3, 4);
  rules::check_dtype("indices", indices, DType::Int64);
  check_shape("indices", indices, self.sym_sizes());
  if (output_size.size() != 2 || common::has_no_elements(self.sym_sizes().subspan(1))) {
    fail(OY_INVALID_ARGUMENT,
         "cannot unpool shape {} to {}: only the batch may be empty, and 'output_size' must be a "
         "height and a width",
         self.sym_sizes(), output_size);
  }
  common::check_sizes(output_size);
  const SymIntList planes = self.sym_sizes().first(self.dim() - 2);
  const auto as_rows = [&](const Tensor& images) {
    return ops.reshape(images, Sizes{common::element_count(planes),
                                     common::element_count(images.sym_sizes().last(2))});
  };
  SymDims sizes(planes);
  sizes.append(output_size);
  const Tensor zeros = ops.zeros(sizes, self.dtype(), nullopt, self.device());
  const Tensor rows = ops.scatter(as_rows(zeros), 1, as_rows(indices), as_rows(self));
  return ops.contiguous(ops.unsafe_view(rows, sizes), nearest_format(self));
}

Tensor index_reduce(const Ops& ops, const Tensor& self, int64_t dim, const Tensor& index,
                    const Tensor& source, std::string_view reduce, bool include_self) {
  if (reduce != "prod" && reduce != "mean" && reduce != "amax" && reduce != "amin") {
    fail(OY_INVALID_ARGUMENT, R"('reduce' is "{}", but must be "prod", "mean", "amax" or "amin")",
         reduce);
  }
  rules::index_add(self, dim, index, source, 1);  // for its checks, which are the same
  SymDims along(source.dim(), 1);
  if (source.dim() > 0) along[wrap_dim(dim, source)] = index.sym_numel();
  const Tensor places =
      ops.expand(ops.reshape(ops.as(index, DType::Int64), along), source.sym_sizes());
  return ops.scatter_reduce(self, dim, places, source, reduce, include_self);
}

Tensor put(const Ops& ops, const Tensor& self, const Tensor& index, const Tensor& source,
           bool accumulate) {
  rules::check_dtype("index", index, DType::Int64);
  check_same_dtype(self, source);
  if (index.sym_numel() != source.sym_numel()) {
    fail(OY_INVALID_ARGUMENT,
         "'index' and 'source' have shapes {} and {}, but need as many elements", index.sym_sizes(),
         source.sym_sizes());
  }
  const Tensor flat = ops.index_put(ops.flattened(self), rules::Indices{ops.flattened(index)},
                                    ops.flattened(source), accumulate);
  return ops.copy(ops.empty_like(self), ops.view(flat, self.sym_sizes()));
}

Tensor nonzero_static(const Ops& ops, const Tensor& self, SymInt size, int64_t fill_value) {
  Tensor out = ops.fill(ops.empty(Sizes{size, self.dim()}, DType::Int64, nullopt, self.device()),
                        fill_value);
  if (!has_data(out)) return out;
  const Tensor found = ops.slice(ops.nonzero(self), 0, 0, size);
  ops.copy(ops.narrow(out, 0, 0, found.size(0)), found);
  return out;
}

}  // namespace

void define_placements(const Definers& define) {
  define.implicit(
      "fill_diagonal_(Tensor(a!) self, Scalar fill_value, bool wrap=False) -> Tensor(a!)",
      fill_diagonal);
  define.fixed("max_unpool2d(Tensor self, Tensor indices, SymInt[2] output_size) -> Tensor",
               max_unpool2d);
  define.fixed(
      "index_reduce(Tensor self, int dim, Tensor index, Tensor source, str reduce, *, bool "
      "include_self=True) -> Tensor",
      index_reduce, {"index_reduce_", "index_reduce.out"});
  define.fixed("put(Tensor self, Tensor index, Tensor source, bool accumulate=False) -> Tensor",
               put, {"put_"});
  define.fixed("nonzero_static(Tensor self, *, SymInt size, int fill_value=-1) -> Tensor",
               nonzero_static);
}

}  // namespace opyard::aten::derived
