// More ways to read or replace a part of a tensor, and the forms that take a tensor for a number.
#include "aten/derived/derived.hpp"
#include "common/indexing/indexing.hpp"

namespace opyard::aten::derived {
namespace {

namespace rules = common::rules;

Tensor take(const Ops& ops, const Tensor& self, const Tensor& index) {
  rules::check_dtype("index", index, DType::Int64);
  const Tensor taken = ops.index(ops.flattened(self), rules::Indices{ops.flattened(index)});
  return ops.unsafe_view(taken, index.sym_sizes());
}

Tensor take_along_dim(const Ops& ops, const Tensor& self, const Tensor& indices,
                      optional<int64_t> dim) {
  rules::check_dtype("indices", indices, DType::Int64);
  if (!dim) return ops.gather(ops.flattened(self), 0, ops.flattened(indices));
  if (self.dim() != indices.dim()) {
    fail(OY_INVALID_ARGUMENT, "'indices' has shape {}, but needs as many dimensions as {}",
         indices.sym_sizes(), self.sym_sizes());
  }
  const size_t at = indexed_dim(*dim, self);
  const auto stretched = [&](const Tensor& tensor, const Tensor& other) {
    SymDims sizes(other.sym_sizes());
    sizes[at] = tensor.sym_sizes()[at];
    return ops.expand(tensor, common::broadcast(tensor.sym_sizes(), sizes.span()));
  };
  // A size that is a symbol belongs to a tensor without values, so any in its range will do.
  const Tensor places =
      ops.add(indices, ops.lt(indices, ops.number(0)), self.sym_sizes()[at].min());
  return ops.gather(stretched(self, indices), at, stretched(places, self));
}

Tensor diagonal_scatter(const Ops& ops, const Tensor& self, const Tensor& src, int64_t offset,
                        int64_t dim1, int64_t dim2) {
  Tensor out = clone_to_overwrite(ops, self);
  replace_part(ops, ops.diagonal(out, offset, dim1, dim2), src);
  return out;
}

// The strides count in the memory of `self`, so the copy must lie as that does.
Tensor as_strided_scatter(const Ops& ops, const Tensor& self, const Tensor& src, SymIntList size,
                          SymIntList stride, optional<SymInt> storage_offset) {
  Tensor out = clone_with_storage(ops, self);
  if (self.is_symbolic()) return out;
  replace_part(ops, ops.as_strided(out, size, stride, storage_offset), src);
  return out;
}

// Without data, any number gives the same shape.
Scalar number_for(const Ops& ops, const char* name, const Tensor& tensor) {
  return has_data(tensor) || tensor.dim() != 0 ? ops.number_in(name, tensor) : Scalar(0);
}

Scalar number_for(const Ops& /*ops*/, const char* /*name*/, const Scalar& number) { return number; }

Tensor index_fill(const Ops& ops, const Tensor& self, int64_t dim, const Tensor& index,
                  const Tensor& value) {
  return ops.index_fill(self, dim, index, number_for(ops, "value", value));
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

Tensor narrow(const Ops& ops, const Tensor& self, int64_t dim, const Tensor& start, SymInt length) {
  common::check_kind(start.dtype(), common::kIntegers);
  return ops.narrow(self, dim, ops.number_in("start", start).to<int64_t>(), length);
}

Tensors tensor_split(const Ops& ops, const Tensor& self, const Tensor& places, int64_t dim) {
  constexpr const char* kName = "tensor_indices_or_sections";
  rules::check_dtype(kName, places, DType::Int64);
  rules::check_index_vector(kName, places);
  const std::vector<int64_t> numbers = ops.integers_in(kName, places);
  return places.dim() == 0 ? ops.split_in_sections.call<Tensors>(self, numbers[0], dim)
                           : ops.split_at.call<Tensors>(self, numbers, dim);
}

template <class Start, class End>
Tensor linspace(const Ops& ops, const Start& start, const End& end, int64_t steps,
                optional<DType> dtype, optional<Layout> layout, optional<Device> device,
                optional<bool> pin_memory) {
  return ops.linspace(number_for(ops, "start", start), number_for(ops, "end", end), steps, dtype,
                      layout, device, pin_memory);
}

}  // namespace

void define_selections(const Definers& define) {
  const Definer& fixed = define.fixed;
  fixed("take(Tensor self, Tensor index) -> Tensor", take, {.out = "take.out"});
  fixed("diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1) -> Tensor",
        diagonal_scatter);
  fixed(
      "as_strided_scatter(Tensor self, Tensor src, SymInt[] size, SymInt[] stride, SymInt? "
      "storage_offset=None) -> Tensor",
      as_strided_scatter);
  fixed.alias(
      "_unsafe_index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> "
      "Tensor",
      "index_put");
  fixed("index_fill.int_Tensor(Tensor self, int dim, Tensor index, Tensor value) -> Tensor",
        index_fill, {"index_fill_.int_Tensor", "index_fill.int_Tensor_out"});
  fixed("scatter.reduce(Tensor self, int dim, Tensor index, Tensor src, *, str reduce) -> Tensor",
        scatter_with, {"scatter_.reduce", "scatter.reduce_out"});
  fixed(
      "scatter.value_reduce(Tensor self, int dim, Tensor index, Scalar value, *, str reduce) -> "
      "Tensor",
      scatter_value_with, {"scatter_.value_reduce", "scatter.value_reduce_out"});
  fixed(
      "linspace.Tensor_Tensor(Tensor start, Tensor end, int steps, *, ScalarType? dtype=None, "
      "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
      linspace<Tensor, Tensor>);
  fixed(
      "linspace.Tensor_Scalar(Tensor start, Scalar end, int steps, *, ScalarType? dtype=None, "
      "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
      linspace<Tensor, Scalar>);
  fixed(
      "linspace.Scalar_Tensor(Scalar start, Tensor end, int steps, *, ScalarType? dtype=None, "
      "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
      linspace<Scalar, Tensor>);

  const Definer& implicit = define.implicit;
  implicit("take_along_dim(Tensor self, Tensor indices, int? dim=None) -> Tensor", take_along_dim);
  implicit("narrow.Tensor(Tensor(a) self, int dim, Tensor start, SymInt length) -> Tensor(a)",
           narrow);
  implicit(
      "tensor_split.tensor_indices_or_sections(Tensor(a -> *) self, Tensor "
      "tensor_indices_or_sections, int dim=0) -> Tensor(a)[]",
      tensor_split);
}

}  // namespace opyard::aten::derived
