// Operators that cut a tensor into a list of views, or cut one view out of it.
#include "aten/checks.hpp"
#include "aten/definer.hpp"
#include "common/indexing/indexing.hpp"

namespace opyard::aten {
namespace {

constexpr int64_t kMostPieces = int64_t{1} << 24U;

SymInt size_to_split(const Tensor& self, int64_t dim) {
  if (self.dim() == 0) fail(OY_INVALID_ARGUMENT, "a 0-dimensional tensor cannot be split");
  return self.sym_sizes()[wrap_dim(dim, self)];
}

// A tensor without data or without elements can have any size.
int64_t piece_count(SymInt count) {
  if (count.value() > kMostPieces) {
    fail(OY_LIMIT_EXCEEDED, "that would make {} tensors, but the limit is {}", count, kMostPieces);
  }
  return count.value();
}

void check_positive(const char* name, SymInt count) {
  if (count <= 0) fail(OY_INVALID_ARGUMENT, "'{}' is {}, but must be positive", name, count);
}

Tensors split_with_sizes(const Ops& ops, const Tensor& self, SymIntList sizes, int64_t dim) {
  const SymInt size = size_to_split(self, dim);
  common::check_sizes(sizes);
  SymInt total = 0;
  for (const SymInt piece : sizes) total = total + piece;
  if (total != size) {
    fail(OY_INVALID_ARGUMENT, "the sizes {} add up to {}, but dimension {} of the shape {} has {}",
         sizes, total, dim, self.sym_sizes(), size);
  }
  Tensors pieces;
  pieces.reserve(sizes.size());
  SymInt start = 0;
  for (const SymInt piece : sizes) {
    pieces.push_back(ops.slice(self, dim, start, start + piece));
    start = start + piece;
  }
  return pieces;
}

Tensors split_sizes(const Ops& ops, const Tensor& self, SymIntList sizes, int64_t dim) {
  return ops.split_with_sizes.call<Tensors>(self, sizes, dim);
}

Tensors split(const Ops& ops, const Tensor& self, SymInt split_size, int64_t dim) {
  const SymInt size = size_to_split(self, dim);
  if (known_equal(size, 0) && split_size >= 0) return {ops.slice(self, dim)};
  check_positive("split_size", split_size);
  const bool is_even = known_equal(size % split_size, 0);
  const int64_t count = piece_count(is_even ? size / split_size : (size - 1) / split_size + 1);
  std::vector<SymInt> sizes(count, split_size);
  sizes.back() = size - split_size * (count - 1);
  return split_with_sizes(ops, self, sizes, dim);
}

Tensors chunk(const Ops& ops, const Tensor& self, int64_t chunks, int64_t dim) {
  const SymInt size = size_to_split(self, dim);
  check_positive("chunks", chunks);
  if (known_equal(size % chunks, 0)) {
    return split_sizes(ops, self, std::vector<SymInt>(piece_count(chunks), size / chunks), dim);
  }
  return ops.split.call<Tensors>(self, (size - 1) / chunks + 1, dim);
}

Tensors split_at(const Ops& ops, const Tensor& self, SymIntList indices, int64_t dim) {
  const SymInt size = size_to_split(self, dim);
  Tensors pieces;
  SymInt start = 0;
  for (const SymInt end : indices) {
    pieces.push_back(ops.slice(self, dim, start, end));
    start = end;
  }
  pieces.push_back(ops.slice(self, dim, start, size));
  return pieces;
}

// The first sections are one longer, where the size is no multiple of their number.
Tensors split_in_sections(const Ops& ops, const Tensor& self, SymInt sections, int64_t dim) {
  const SymInt size = size_to_split(self, dim);
  check_positive("sections", sections);
  std::vector<SymInt> ends;
  for (int64_t i = 1, count = piece_count(sections); i < count; ++i) {
    ends.push_back(size / sections * i + sym_min(size % sections, i));
  }
  return split_at(ops, self, ends, dim);
}

Tensors tensor_split(const Ops& ops, const Tensor& self, const Tensor& places, int64_t dim) {
  constexpr const char* kName = "tensor_indices_or_sections";
  rules::check_dtype(kName, places, DType::Int64);
  rules::check_index_vector(kName, places);
  const std::vector<int64_t> numbers = ops.integers_in(kName, places);
  return places.dim() == 0 ? ops.split_in_sections.call<Tensors>(self, numbers[0], dim)
                           : ops.split_at.call<Tensors>(self, numbers, dim);
}

Tensors unbind(const Ops& ops, const Tensor& self, int64_t dim) {
  Tensors pieces(piece_count(self.sym_sizes()[indexed_dim(dim, self)]));
  for (int64_t i = 0; i < std::ssize(pieces); ++i) pieces[i] = ops.select(self, dim, i);
  return pieces;
}

// A vector counts as a row.
template <bool kIsHorizontal>
int64_t split_dim(const Tensor& self) {
  check_rank("self", self, kIsHorizontal ? 1 : 2);
  return kIsHorizontal && self.dim() > 1 ? 1 : 0;
}

template <bool kIsHorizontal>
Tensors split_evenly(const Ops& ops, const Tensor& self, int64_t sections) {
  const int64_t dim = split_dim<kIsHorizontal>(self);
  if (sections <= 0 || self.sym_size(dim) % sections != 0) {
    fail(OY_INVALID_ARGUMENT, "dimension {} of shape {} cannot be cut into {} equal sections", dim,
         self.sym_sizes(), sections);
  }
  return ops.split_in_sections.call<Tensors>(self, sections, dim);
}

template <bool kIsHorizontal>
Tensors split_along_axis(const Ops& ops, const Tensor& self, IntList indices) {
  return ops.split_at.call<Tensors>(self, indices, split_dim<kIsHorizontal>(self));
}

Tensor narrow(const Ops& ops, const Tensor& self, int64_t dim, SymInt start, SymInt length) {
  if (self.dim() == 0) fail(OY_INVALID_ARGUMENT, "a 0-dimensional tensor cannot be narrowed");
  const SymInt size = self.sym_sizes()[wrap_dim(dim, self)];
  if (length < 0) fail(OY_INVALID_ARGUMENT, "'length' is {}, but cannot be negative", length);
  const SymInt first = start < 0 ? start + size : start;
  const bool starts_outside = first < 0 || first > size;
  if (starts_outside || length > size - first) {
    fail(starts_outside ? OY_OUT_OF_RANGE : OY_INVALID_ARGUMENT,
         "{} elements from {} on do not lie within dimension {} of the shape {}", length, start,
         dim, self.sym_sizes());
  }
  return ops.slice(self, dim, first, first + length);
}

Tensor narrow_from_tensor(const Ops& ops, const Tensor& self, int64_t dim, const Tensor& start,
                          SymInt length) {
  common::check_kind(start.dtype(), common::kIntegers);
  return ops.narrow(self, dim, ops.number_in("start", start).to<int64_t>(), length);
}

Tensor narrow_copy(const Ops& ops, const Tensor& self, int64_t dim, SymInt start, SymInt length) {
  return ops.clone(ops.narrow(self, dim, start, length), MemoryFormat::Contiguous);
}

}  // namespace

void define_splits(const Definer& define) {
  define.differentiable(
      "split.Tensor(Tensor(a -> *) self, SymInt split_size, int dim=0) -> Tensor(a)[]", split);
  define.implicit("split.sizes(Tensor(a -> *) self, SymInt[] split_size, int dim=0) -> Tensor(a)[]",
                  split_sizes);
  define.composite("unsafe_split.Tensor(Tensor self, SymInt split_size, int dim=0) -> Tensor[]",
                   Alias{"split.Tensor"});
  define.differentiable(
      "split_with_sizes(Tensor(a -> *) self, SymInt[] split_sizes, int dim=0) -> Tensor(a)[]",
      split_with_sizes);
  define.implicit("chunk(Tensor(a -> *) self, int chunks, int dim=0) -> Tensor(a)[]", chunk);
  define.implicit("unsafe_chunk(Tensor self, int chunks, int dim=0) -> Tensor[]", Alias{"chunk"});
  define.implicit(
      "tensor_split.sections(Tensor(a -> *) self, SymInt sections, int dim=0) -> Tensor(a)[]",
      split_in_sections);
  define.implicit(
      "tensor_split.indices(Tensor(a -> *) self, SymInt[] indices, int dim=0) -> Tensor(a)[]",
      split_at);
  define.implicit(
      "tensor_split.tensor_indices_or_sections(Tensor(a -> *) self, "
      "Tensor tensor_indices_or_sections, int dim=0) -> Tensor(a)[]",
      tensor_split);
  define.differentiable("unbind.int(Tensor(a -> *) self, int dim=0) -> Tensor(a)[]", unbind);
  define.implicit("hsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]",
                  split_evenly<true>);
  define.implicit("hsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]",
                  split_along_axis<true>);
  define.implicit("vsplit.int(Tensor(a -> *) self, int sections) -> Tensor(a)[]",
                  split_evenly<false>);
  define.implicit("vsplit.array(Tensor(a -> *) self, int[] indices) -> Tensor(a)[]",
                  split_along_axis<false>);

  define.implicit("narrow(Tensor(a) self, int dim, SymInt start, SymInt length) -> Tensor(a)",
                  narrow);
  define.implicit(
      "narrow.Tensor(Tensor(a) self, int dim, Tensor start, SymInt length) -> Tensor(a)",
      narrow_from_tensor);
  define.composite("narrow_copy(Tensor self, int dim, SymInt start, SymInt length)", narrow_copy);
}

}  // namespace opyard::aten
