// Operators that give another shape to the storage of their input. They read no data, so one
// kernel serves every device.
#include <opyard/autograd.h>

#include <algorithm>
#include <cstdlib>

#include "aten/checks.hpp"
#include "aten/definer.hpp"
#include "common/strides.hpp"

namespace opyard::aten {
namespace {

using common::DimSet;
using common::plus;
using common::times;

struct View {
  SymDims sizes;
  SymDims strides;
  SymInt offset;

  void erase(size_t dim) {
    sizes.erase(dim);
    strides.erase(dim);
  }
};

View alias(const Tensor& self) {
  return {SymDims(self.sym_sizes()), SymDims(self.sym_strides()), self.sym_storage_offset()};
}

View as_strided(const Tensor& self, SymIntList size, SymIntList stride,
                optional<SymInt> storage_offset) {
  common::check_strides(size, stride);
  const SymInt offset = storage_offset.value_or(self.sym_storage_offset());
  if (offset < 0) {
    fail(OY_INVALID_ARGUMENT, "'storage_offset' is {}, but cannot be negative", offset);
  }
  return {SymDims(size), SymDims(stride), offset};
}

View permute(const Tensor& self, IntList dims) {
  if (std::ssize(dims) != self.dim()) {
    fail(OY_INVALID_ARGUMENT, "'dims' is {}, but must list all {} dimensions of the shape {}", dims,
         self.dim(), self.sym_sizes());
  }
  common::wrap_dims(dims, self);
  View view = alias(self);
  for (size_t to = 0; to < dims.size(); ++to) {
    view.sizes[to] = self.sym_size(dims[to]);
    view.strides[to] = self.sym_stride(dims[to]);
  }
  return view;
}

View transpose(const Tensor& self, int64_t dim0, int64_t dim1) {
  const size_t a = wrap_dim(dim0, self);
  const size_t b = wrap_dim(dim1, self);
  View view = alias(self);
  if (a != b) {
    std::swap(view.sizes[a], view.sizes[b]);
    std::swap(view.strides[a], view.strides[b]);
  }
  return view;
}

View t(const Tensor& self) {
  if (self.dim() > 2) {
    fail(OY_INVALID_ARGUMENT,
         "the shape is {}, but must have at most 2 dimensions (aten::transpose.int takes more)",
         self.sym_sizes());
  }
  return transpose(self, 0, -1);
}

View expand(const Tensor& self, SymIntList size, bool /*implicit*/) {
  const auto refuse = [&](const char* reason) {
    fail(OY_INVALID_ARGUMENT, "cannot expand the shape {} to {}: {}", self.sym_sizes(), size,
         reason);
  };
  if (std::ssize(size) < self.dim()) refuse("that has fewer dimensions");
  const size_t added = size.size() - self.sym_sizes().size();
  View view{SymDims(size), SymDims(size.size(), 0), self.sym_storage_offset()};
  for (size_t dim = size.size(); dim-- > 0;) {
    const SymInt before = dim < added ? 1 : self.sym_sizes()[dim - added];
    SymInt& after = view.sizes[dim];
    if (known_equal(after, -1) && dim >= added) after = before;
    if (after < 0) refuse("only an existing dimension takes a negative size, and only -1");
    if (!known_equal(after, before)) {
      const bool stays = known_equal(before, 1) || after == before || before == 1;
      if (!stays) refuse("only a size of 1 can change");
    } else if (dim >= added) {
      view.strides[dim] = self.sym_strides()[dim - added];
    } else if (self.dim() > 0) {
      view.strides[dim] = times(view.sizes[dim + 1], view.strides[dim + 1]);
    }
  }
  return view;
}

View squeezed(const Tensor& self, const DimSet& dims) {
  View view = alias(self);
  for (size_t dim = view.sizes.size(); dim-- > 0;) {
    if (dims[dim] && view.sizes[dim] == 1) view.erase(dim);
  }
  return view;
}

View squeeze(const Tensor& self) { return squeezed(self, DimSet().set()); }

View squeeze_dims(const Tensor& self, IntList dim) {
  return squeezed(self, common::wrap_dims(dim, self));
}

View squeeze_dim(const Tensor& self, int64_t dim) { return squeeze_dims(self, {&dim, 1}); }

View unsqueeze(const Tensor& self, int64_t dim) {
  const size_t at = wrap_dim(dim, self, 1);
  View view = alias(self);
  view.strides.insert(at, at < view.sizes.size() ? times(view.sizes[at], view.strides[at]) : 1);
  view.sizes.insert(at, 1);
  return view;
}

// Each bound is clamped only where it must be, which keeps symbolic sizes short and comparable:
// [1:-1] and [2:] both have max(u0 - 2, 0) elements.
View slice(const Tensor& self, int64_t dim, optional<SymInt> start, optional<SymInt> end,
           SymInt step) {
  const size_t at = indexed_dim(dim, self);
  if (step <= 0) fail(OY_INVALID_ARGUMENT, "'step' is {}, but must be positive", step);
  const SymInt size = self.sym_sizes()[at];
  const auto from_end = [&](SymInt index) { return index.max() <= -size.max() ? 0 : index + size; };
  SymInt first = start.value_or(0);
  if (first < 0) first = sym_max(from_end(first), 0);
  SymInt last = end.value_or(size);
  last = last < 0 ? from_end(last) : sym_min(last, size);
  const SymInt length = known_at_most(last, first) ? 0 : sym_max(last - first, 0);
  View view = alias(self);
  view.offset = plus(view.offset, times(sym_min(first, size), view.strides[at]));
  view.sizes[at] = known_equal(step, 1) ? length : (length - 1) / step + 1;
  view.strides[at] = times(view.strides[at], step);
  return view;
}

View select(const Tensor& self, int64_t dim, SymInt index) {
  const size_t at = indexed_dim(dim, self);
  const SymInt size = self.sym_sizes()[at];
  const SymInt place = index < 0 ? index + size : index;
  if (place < 0 || place >= size) {
    fail(OY_OUT_OF_RANGE, "index {} is out of range for dimension {} of the shape {}", index, at,
         self.sym_sizes());
  }
  View view = alias(self);
  view.offset = plus(view.offset, times(place, view.strides[at]));
  view.erase(at);
  return view;
}

Tensor detach(const Ops& /*ops*/, const Tensor& self) {
  Tensor view = self.as_strided(self.sym_sizes(), self.sym_strides(), self.sym_storage_offset());
  check(self.host()->autograd->set_requires_grad(view.get(), 0));
  return view;
}

View diagonal(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2) {
  const size_t down = wrap_dim(dim1, self);
  const size_t across = wrap_dim(dim2, self);
  if (down == across) {
    fail(OY_INVALID_ARGUMENT, "'dim1' is {} and 'dim2' {}, but they must be two dimensions of {}",
         dim1, dim2, self.sym_sizes());
  }
  View view = alias(self);
  const size_t shifted = offset < 0 ? down : across;
  const SymInt shift = std::abs(std::max(offset, -OY_UNBOUNDED));
  view.sizes[shifted] = view.sizes[shifted] - sym_min(shift, view.sizes[shifted]);
  const SymInt length = sym_min(view.sizes[down], view.sizes[across]);
  if (!known_equal(length, 0)) view.offset = plus(view.offset, times(shift, view.strides[shifted]));
  const SymInt stride = plus(view.strides[down], view.strides[across]);
  view.erase(std::max(down, across));
  view.erase(std::min(down, across));
  view.sizes.push_back(length);
  view.strides.push_back(stride);
  return view;
}

View unfold(const Tensor& self, int64_t dimension, int64_t size, int64_t step) {
  const size_t at = wrap_dim(dimension, self);
  const SymInt length = self.dim() == 0 ? 1 : self.sym_sizes()[at];
  if (size < 0 || size > length) {
    fail(OY_INVALID_ARGUMENT, "a window of {} does not fit in dimension {} of the shape {}", size,
         dimension, self.sym_sizes());
  }
  if (step <= 0) fail(OY_INVALID_ARGUMENT, "'step' is {}, but must be positive", step);
  View view = alias(self);
  view.sizes.push_back(size);
  view.strides.push_back(self.dim() == 0 ? 1 : view.strides[at]);
  if (self.dim() > 0) {
    view.sizes[at] = (length - size) / step + 1;
    view.strides[at] = times(view.strides[at], SymInt(step));
  }
  return view;
}

// The kernels of a function that computes a View.
template <auto kRule>
struct Kernels;

template <class... Args, View (*kRule)(const Tensor&, Args...)>
struct Kernels<kRule> {
  static Tensor view(const Ops& /*ops*/, const Tensor& self, Args... args) {
    const View view = kRule(self, args...);
    return self.as_strided(view.sizes, view.strides, view.offset);
  }

  // Gives `self` the shape of a view that starts where it does.
  static Tensor in_place(const Ops& /*ops*/, const Tensor& self, Args... args) {
    const View view = kRule(self, args...);
    self.resize(view.sizes, view.strides);
    return self;
  }
};

}  // namespace

void define_views(const Definer& define) {
  define.composite("alias(Tensor(a) self) -> Tensor(a)", Kernels<alias>::view);
  define.composite("detach(Tensor(a) self) -> Tensor(a)", detach, kNoGradient);
  define.composite(
      "as_strided(Tensor(a) self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) "
      "-> Tensor(a)",
      Kernels<as_strided>::view);
  define.composite("permute(Tensor(a) self, int[] dims) -> Tensor(a)", Kernels<permute>::view);
  define.composite("transpose.int(Tensor(a) self, int dim0, int dim1) -> Tensor(a)",
                   Kernels<transpose>::view);
  define.composite("t(Tensor(a) self) -> Tensor(a)", Kernels<t>::view);
  define.composite("expand(Tensor(a) self, SymInt[] size, *, bool implicit=False) -> Tensor(a)",
                   Kernels<expand>::view);
  define.composite("squeeze(Tensor(a) self) -> Tensor(a)", Kernels<squeeze>::view);
  define.composite("squeeze.dim(Tensor(a) self, int dim) -> Tensor(a)", Kernels<squeeze_dim>::view);
  define.composite("squeeze.dims(Tensor(a) self, int[] dim) -> Tensor(a)",
                   Kernels<squeeze_dims>::view);
  define.composite("unsqueeze(Tensor(a) self, int dim) -> Tensor(a)", Kernels<unsqueeze>::view);
  define.composite(
      "slice.Tensor(Tensor(a) self, int dim=0, SymInt? start=None, SymInt? end=None, "
      "SymInt step=1) -> Tensor(a)",
      Kernels<slice>::view);
  define.composite("select.int(Tensor(a) self, int dim, SymInt index) -> Tensor(a)",
                   Kernels<select>::view);
  define.composite("diagonal(Tensor(a) self, int offset=0, int dim1=0, int dim2=1) -> Tensor(a)",
                   Kernels<diagonal>::view);
  define.composite("unfold(Tensor(a) self, int dimension, int size, int step) -> Tensor(a)",
                   Kernels<unfold>::view);

  define.composite("t_(Tensor(a!) self) -> Tensor(a!)", Kernels<t>::in_place, kInPlaceView);
  define.composite("transpose_(Tensor(a!) self, int dim0, int dim1) -> Tensor(a!)",
                   Kernels<transpose>::in_place, kInPlaceView);
  define.composite("squeeze_(Tensor(a!) self) -> Tensor(a!)", Kernels<squeeze>::in_place,
                   kInPlaceView);
  define.composite("squeeze_.dim(Tensor(a!) self, int dim) -> Tensor(a!)",
                   Kernels<squeeze_dim>::in_place, kInPlaceView);
  define.composite("squeeze_.dims(Tensor(a!) self, int[] dim) -> Tensor(a!)",
                   Kernels<squeeze_dims>::in_place, kInPlaceView);
  define.composite("unsqueeze_(Tensor(a!) self, int dim) -> Tensor(a!)",
                   Kernels<unsqueeze>::in_place, kInPlaceView);
}

}  // namespace opyard::aten
