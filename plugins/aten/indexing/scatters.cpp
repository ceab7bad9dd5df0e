// Writing to the elements that indices name. The primitive operators check the indices.
#include <algorithm>

#include "aten/checks.hpp"
#include "aten/definer.hpp"
#include "common/indexing/indexing.hpp"

namespace opyard::aten {
namespace {

using rules::Indices;

Tensor put(const Ops& ops, const Tensor& self, const Tensor& index, const Tensor& source,
           bool accumulate) {
  rules::check_dtype("index", index, DType::Int64);
  check_same_dtype(self, source);
  if (index.sym_numel() != source.sym_numel()) {
    fail(OY_INVALID_ARGUMENT,
         "'index' and 'source' have shapes {} and {}, but need as many elements", index.sym_sizes(),
         source.sym_sizes());
  }
  const Tensor flat = ops.index_put(ops.flattened(self), Indices{ops.flattened(index)},
                                    ops.flattened(source), accumulate);
  return ops.copy(ops.empty_like(self), ops.view(flat, self.sym_sizes()));
}

Tensor index_fill(const Ops& ops, const Tensor& self, int64_t dim, const Tensor& index,
                  const Scalar& value) {
  rules::check_dtype("index", index, DType::Int64);
  rules::check_index_vector("index", index);
  Indices indices(wrap_dim(dim, self));
  indices.emplace_back(index);
  const Tensor element =
      ops.fill(ops.empty(IntList(), self.dtype(), nullopt, self.device()), value);
  if (self.dim() > 0) return ops.index_put(self, indices, element);
  return ops.unsafe_view(ops.index_put(ops.flattened(self), indices, element), IntList());
}

Tensor index_fill_from_tensor(const Ops& ops, const Tensor& self, int64_t dim, const Tensor& index,
                              const Tensor& value) {
  return ops.index_fill(self, dim, index, number_for(ops, "value", value));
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

Tensor scatter_with(const Ops& ops, const Tensor& self, int64_t dim, const Tensor& index,
                    const Tensor& src, std::string_view reduce) {
  if (reduce != "add" && reduce != "multiply") {
    fail(OY_INVALID_ARGUMENT, R"('reduce' is "{}", but must be "add" or "multiply")", reduce);
  }
  return ops.scatter_reduce(self, dim, index, src, reduce == "add" ? "sum" : "prod");
}

Tensor scatter_value_with(const Ops& ops, const Tensor& self, int64_t dim, const Tensor& index,
                          const Scalar& value, std::string_view reduce) {
  const Tensor element = ops.scalar_tensor(value, self.dtype(), nullopt, self.device());
  return scatter_with(ops, self, dim, index, ops.expand(element, index.sym_sizes()), reduce);
}

int64_t count_classes(const Ops& ops, const Tensor& self) {
  if (known_equal(self.sym_numel(), 0) || !has_data(self)) {
    fail(known_equal(self.sym_numel(), 0) ? OY_INVALID_ARGUMENT : OY_DATA_DEPENDENT,
         "there are no values to tell the number of classes: give 'num_classes'");
  }
  const Tensor classes = ops.contiguous(ops.to(self, nullopt, nullopt, Device::cpu()));
  return common::plus(std::max<int64_t>(std::ranges::max(classes.values<int64_t>()), 0), 1);
}

Tensor one_hot(const Ops& ops, const Tensor& self, int64_t num_classes) {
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

}  // namespace

void define_scatters(const Definer& define) {
  define.primitive(
      "index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False)",
      kInPlace | kOut);
  define.composite(
      "_unsafe_index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False)",
      Alias{"index_put"});
  define.composite("put(Tensor self, Tensor index, Tensor source, bool accumulate=False)", put,
                   kInPlace);

  define.primitive(
      "index_add(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1)",
      kInPlace | kOut);
  define.primitive("index_copy(Tensor self, int dim, Tensor index, Tensor source)",
                   kInPlace | kOut);
  define.composite("index_fill.int_Scalar(Tensor self, int dim, Tensor index, Scalar value)",
                   index_fill, kInPlace | kOut);
  define.composite("index_fill.int_Tensor(Tensor self, int dim, Tensor index, Tensor value)",
                   index_fill_from_tensor, kInPlace | kOut);
  define.composite(
      "index_reduce(Tensor self, int dim, Tensor index, Tensor source, str reduce, *, "
      "bool include_self=True)",
      index_reduce, kInPlace | kOut);

  define.primitive("scatter.src(Tensor self, int dim, Tensor index, Tensor src)", kInPlace | kOut);
  define.primitive("scatter.value(Tensor self, int dim, Tensor index, Scalar value)",
                   kInPlace | kOut);
  define.composite("scatter.reduce(Tensor self, int dim, Tensor index, Tensor src, *, str reduce)",
                   scatter_with, kInPlace | kOut);
  define.composite(
      "scatter.value_reduce(Tensor self, int dim, Tensor index, Scalar value, *, str reduce)",
      scatter_value_with, kInPlace | kOut);
  define.primitive("scatter_add(Tensor self, int dim, Tensor index, Tensor src)", kInPlace | kOut);
  define.primitive(
      "scatter_reduce.two(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, "
      "bool include_self=True)",
      kInPlace | kOut);
  define.implicit("one_hot(Tensor self, int num_classes=-1)", one_hot, kDynamicShape);
}

}  // namespace opyard::aten
