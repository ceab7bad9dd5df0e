// Views, or else copies, that keep the order of the elements.
#include "aten/checks.hpp"
#include "aten/definer.hpp"
#include "common/strides.hpp"

namespace opyard::aten {
namespace {

using common::show;
using common::times;

// `shape` with its -1 worked out, for the `count` elements of the shape `before`.
SymDims infer_sizes(SymIntList before, SymInt count, SymIntList shape) {
  const auto refuse = [&](const std::string& reason) {
    fail(OY_INVALID_ARGUMENT, "a tensor of shape {} cannot take the shape {}: {}", before, shape,
         reason);
  };
  SymDims sizes(shape);
  SymInt* unknown = nullptr;
  for (SymInt& size : sizes) {
    if (size >= 0) continue;
    if (size != -1 || unknown != nullptr) refuse("only one size may be negative, and only -1");
    size = 1;
    unknown = &size;
  }
  const SymInt known = common::element_count(sizes.span());
  if (unknown == nullptr) {
    if (known != count) refuse("it has " + show(count) + " elements, not " + show(known));
    return sizes;
  }
  if (known_equal(known, 0)) refuse("beside a size of 0, the -1 could stand for any size");
  if (count % known != 0) refuse(show(count) + " elements are no multiple of " + show(known));
  *unknown = count / known;
  return sizes;
}

// The strides with which `self` has the given sizes without a copy, if there are any. Each run of
// dimensions that is evenly spaced in memory can be split up anew, but no two runs can be joined.
optional<SymDims> reshaped_strides(const Tensor& self, SymIntList sizes) {
  const bool is_empty = common::has_no_elements(sizes);
  if (is_empty && common::known_same(sizes, self.sym_sizes())) return SymDims(self.sym_strides());
  if (is_empty || self.dim() == 0) return common::contiguous_strides(sizes);
  SymDims strides(sizes.size(), 0);
  size_t unplaced = sizes.size();
  for (size_t unread = self.sym_sizes().size(); unread > 0;) {
    const SymInt step = self.sym_strides()[--unread];
    SymInt run = self.sym_sizes()[unread];
    while (unread > 0 && (known_equal(self.sym_sizes()[unread - 1], 1) ||
                          known_equal(self.sym_strides()[unread - 1], times(run, step)))) {
      run = run * self.sym_sizes()[--unread];
    }
    SymInt placed = 1;
    while (unplaced > 0 && (!known_equal(placed, run) || known_equal(sizes[unplaced - 1], 1))) {
      if (known_less(run, placed)) return nullopt;
      strides[--unplaced] = times(placed, step);
      placed = placed * sizes[unplaced];
    }
    if (!known_equal(placed, run)) return nullopt;
  }
  return strides;
}

// The short cut for most views. reshaped_strides() agrees with it for plain sizes, and can miss it
// where a symbol is at most 1.
bool has_only_row_major_views(const Tensor& self) {
  if (!self.is_contiguous()) return false;
  return self.is_symbolic() || (self.numel() > 1 && self.strides().back() == 1);
}

Tensor view(const Ops& /*ops*/, const Tensor& self, SymIntList size) {
  const SymDims sizes = infer_sizes(self.sym_sizes(), self.sym_numel(), size);
  if (has_only_row_major_views(self)) return self.as_strided(sizes, {}, self.sym_storage_offset());
  const optional<SymDims> strides = reshaped_strides(self, sizes);
  if (!strides) {
    // A symbol of 0 or 1 may allow it.
    fail(self.is_symbolic() ? OY_DATA_DEPENDENT : OY_INVALID_ARGUMENT,
         "a tensor of shape {} and strides {} has no view of shape {}{}: use aten::reshape, which "
         "copies when it must",
         self.sym_sizes(), self.sym_strides(), sizes,
         self.is_symbolic() ? " that holds for all values of its symbols" : "");
  }
  return self.as_strided(sizes, *strides, self.sym_storage_offset());
}

Tensor reshape(const Ops& ops, const Tensor& self, SymIntList shape) {
  if (self.is_contiguous()) return ops.view(self, shape);
  const SymDims sizes = infer_sizes(self.sym_sizes(), self.sym_numel(), shape);
  if (reshaped_strides(self, sizes)) return ops.view(self, sizes);
  return ops.unsafe_view(ops.clone(self, MemoryFormat::Contiguous), sizes);
}

// Elements of another size split or join those along the last dimension.
Tensor view_as_dtype(const Ops& /*ops*/, const Tensor& self, DType dtype) {
  const auto before = static_cast<int64_t>(element_size(self.dtype()));
  const auto after = static_cast<int64_t>(element_size(dtype));
  const auto refuse = [&](const char* reason) {
    fail(OY_INVALID_ARGUMENT,
         "a {} tensor of shape {}, strides {} and offset {} has no {} view: {}", self.dtype(),
         self.sym_sizes(), self.sym_strides(), self.sym_storage_offset(), dtype, reason);
  };
  const auto rescaled = [&](SymInt count) {
    const SymInt bytes = times(count, SymInt(before));
    if (bytes % after != 0) refuse("its rows must start and end at whole elements of that");
    return bytes / after;
  };
  if (after == 0) refuse("that dtype has no size");
  SymDims sizes(self.sym_sizes());
  SymDims strides(self.sym_strides());
  if (before != after) {
    if (sizes.empty() || strides.back() != 1) refuse("it needs a last dimension with stride 1");
    sizes.back() = rescaled(sizes.back());
    for (size_t dim = 0; dim + 1 < strides.size(); ++dim) strides[dim] = rescaled(strides[dim]);
  }
  const SymInt offset = rescaled(self.sym_storage_offset());
  oy_tensor_spec spec = Tensor::describe(sizes, dtype, strides);
  spec.storage_offset = offset.get();
  if (offset.is_symbolic()) spec.flags |= OY_TENSOR_SYMBOLIC;
  oy_tensor* result = nullptr;
  check(self.host()->tensor_view(self.get(), &spec, &result));
  return Tensor::adopt(result);
}

Tensor flatten(const Ops& ops, const Tensor& self, int64_t start_dim, int64_t end_dim) {
  const size_t first = wrap_dim(start_dim, self);
  const size_t last = wrap_dim(end_dim, self);
  if (first > last) {
    fail(OY_INVALID_ARGUMENT,
         "'start_dim' is {}, which comes after the 'end_dim' {} in the shape {}", start_dim,
         end_dim, self.sym_sizes());
  }
  if (self.dim() == 0) return ops.flattened(self);
  if (first == last) return self;
  const SymIntList before = self.sym_sizes();
  SymDims sizes(before.first(first));
  sizes.push_back(common::element_count(before.subspan(first, last - first + 1)));
  sizes.append(before.subspan(last + 1));
  return ops.reshape(self, sizes);
}

Tensor unflatten(const Ops& ops, const Tensor& self, int64_t dim, SymIntList parts) {
  const size_t at = indexed_dim(dim, self);
  if (parts.empty()) fail(OY_INVALID_ARGUMENT, "'sizes' is empty, but needs at least one size");
  const SymIntList before = self.sym_sizes();
  SymDims sizes(before.first(at));
  sizes.append(infer_sizes(before.subspan(at, 1), before[at], parts).span());
  sizes.append(before.subspan(at + 1));
  return ops.view(self, sizes);
}

Tensor ravel(const Ops& ops, const Tensor& self) { return ops.flattened(ops.contiguous(self)); }

template <Operator Ops::* kWithSizes>
Tensor shaped_as(const Ops& ops, const Tensor& self, const Tensor& other) {
  return (ops.*kWithSizes)(self, other.sym_sizes());
}

}  // namespace

void define_reshapes(const Definer& define) {
  define.composite("view(Tensor(a) self, SymInt[] size) -> Tensor(a)", view);
  define.composite("view.dtype(Tensor(a) self, ScalarType dtype) -> Tensor(a)", view_as_dtype,
                   kNoGradient);
  define.composite("_unsafe_view(Tensor self, SymInt[] size)", view);
  define.implicit("reshape(Tensor(a) self, SymInt[] shape) -> Tensor(a)", reshape);

  define.implicit(
      "flatten.using_ints(Tensor(a) self, int start_dim=0, int end_dim=-1) -> Tensor(a)", flatten);
  define.implicit("unflatten.int(Tensor(a) self, int dim, SymInt[] sizes) -> Tensor(a)", unflatten);
  define.implicit("ravel(Tensor(a) self) -> Tensor(a)", ravel);
  define.implicit("view_as(Tensor(a) self, Tensor other) -> Tensor(a)", shaped_as<&Ops::view>);
  define.implicit("reshape_as(Tensor(a) self, Tensor other) -> Tensor(a)",
                  shaped_as<&Ops::reshape>);
  define.implicit("expand_as(Tensor(a) self, Tensor other) -> Tensor(a)", shaped_as<&Ops::expand>);
}

}  // namespace opyard::aten
