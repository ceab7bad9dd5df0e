// Putting dimensions in another order, and reversing, rotating or rolling the elements along them.
#include "aten/checks.hpp"
#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

Tensor move_dims(const Ops& ops, const Tensor& self, IntList source, IntList destination) {
  if (source.size() != destination.size()) {
    fail(OY_INVALID_ARGUMENT, "'source' is {} and 'destination' {}, but they must be equally long",
         source, destination);
  }
  const common::DimSet moved = common::wrap_dims(source, self);
  const common::DimSet taken = common::wrap_dims(destination, self);
  DimList order(self.sym_sizes().size(), 0);
  for (size_t i = 0; i < source.size() && !order.empty(); ++i) {
    order[wrap_dim(destination[i], self)] = source[i];
  }
  int64_t staying = 0;
  for (size_t to = 0; to < order.size(); ++to) {
    if (taken[to]) continue;
    while (moved[staying]) ++staying;
    order[to] = staying++;
  }
  return ops.permute(self, order);
}

Tensor move_dim(const Ops& ops, const Tensor& self, int64_t source, int64_t destination) {
  return move_dims(ops, self, {&source, 1}, {&destination, 1});
}

Tensor reverse_dims(const Ops& ops, const Tensor& self) {
  DimList order;
  for (int64_t dim = self.dim(); dim-- > 0;) order.push_back(dim);
  return ops.permute(self, order);
}

Tensor transpose_matrices(const Ops& ops, const Tensor& self) {
  if (self.dim() == 1) {
    fail(OY_INVALID_ARGUMENT, "the shape is {}, but must be that of a matrix or a batch of them",
         self.sym_sizes());
  }
  return self.dim() == 0 ? self : ops.transpose(self, -2, -1);
}

Tensor matrix_transpose(const Ops& ops, const Tensor& self) {
  if (self.dim() != 0) check_rank("self", self, 2, 2);
  return ops.t(self);
}

Tensor itself(const Ops& /*ops*/, const Tensor& self) { return self; }

template <int64_t kDim>
Tensor flip_along(const Ops& ops, const Tensor& self) {
  check_rank("self", self, kDim + 1);
  return ops.flip(self, DimList{kDim});
}

Tensor rot90(const Ops& ops, const Tensor& self, int64_t k, IntList dims) {
  check_rank("self", self, 2);
  if (dims.size() != 2 || wrap_dim(dims[0], self) == wrap_dim(dims[1], self)) {
    fail(OY_INVALID_ARGUMENT, "'dims' is {}, but must be two different dimensions", dims);
  }
  const int64_t turns = (k % 4 + 4) % 4;
  if (turns == 0) return ops.clone(self, MemoryFormat::Contiguous);
  if (turns == 2) return ops.flip(self, dims);
  return ops.transpose(ops.flip(self, dims.subspan(turns == 1 ? 1 : 0, 1)), dims[0], dims[1]);
}

Tensor roll_along(const Ops& ops, const Tensor& self, SymInt shift, int64_t dim) {
  const SymInt size = self.sym_sizes()[indexed_dim(dim, self)];
  // Where the cut lies is of no account without data, and the pieces' sizes would not add up.
  if (size.is_symbolic() || shift.is_symbolic()) return ops.clone(self, nearest_format(self));
  const SymInt cut = size - shift % size;
  return ops.cat(Tensors{ops.slice(self, dim, cut), ops.slice(self, dim, 0, cut)}, dim);
}

Tensor roll(const Ops& ops, const Tensor& self, SymIntList shifts, IntList dims) {
  if (shifts.size() != std::max<size_t>(dims.size(), 1)) {
    fail(OY_INVALID_ARGUMENT,
         "'shifts' is {} and 'dims' {}: give a shift for each dimension, or one shift and none",
         shifts, dims);
  }
  if (known_equal(self.sym_numel(), 0)) return ops.clone(self);
  if (dims.empty()) {
    return ops.unsafe_view(roll_along(ops, ops.flattened(self), shifts[0], 0), self.sym_sizes());
  }
  Tensor rolled = self;
  for (size_t i = 0; i < dims.size(); ++i) rolled = roll_along(ops, rolled, shifts[i], dims[i]);
  return rolled;
}

}  // namespace

void define_transposes(const Definer& define) {
  define.implicit("movedim.int(Tensor(a) self, int source, int destination) -> Tensor(a)",
                  move_dim);
  define.implicit("movedim.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)",
                  move_dims);
  define.implicit("moveaxis.int(Tensor(a) self, int source, int destination) -> Tensor(a)",
                  Alias{"movedim.int"});
  define.implicit("moveaxis.intlist(Tensor(a) self, int[] source, int[] destination) -> Tensor(a)",
                  Alias{"movedim.intlist"});
  define.implicit("swapaxes(Tensor(a) self, int axis0, int axis1) -> Tensor(a)",
                  Alias{"transpose.int"});
  define.implicit("swapdims(Tensor(a) self, int dim0, int dim1) -> Tensor(a)",
                  Alias{"transpose.int"});
  define.implicit("numpy_T(Tensor(a) self) -> Tensor(a)", reverse_dims);
  define.implicit("mT(Tensor(a) self) -> Tensor(a)", transpose_matrices);

  // There are no complex dtypes, so conjugation changes nothing.
  define.implicit("conj(Tensor(a) self) -> Tensor(a)", itself);
  define.implicit("resolve_conj(Tensor(a) self) -> Tensor(a)", itself);
  define.implicit("mH(Tensor(a) self) -> Tensor(a)", Alias{"mT"});
  define.implicit("adjoint(Tensor(a) self) -> Tensor(a)", Alias{"mT"});
  define.implicit("matrix_H(Tensor(a) self) -> Tensor(a)", matrix_transpose);

  define.primitive("flip(Tensor self, int[] dims)", kOut);
  define.implicit("flipud(Tensor self)", flip_along<0>);
  define.implicit("fliplr(Tensor self)", flip_along<1>);
  define.composite("rot90(Tensor self, int k=1, int[] dims=[0, 1])", rot90);
  define.differentiable("roll(Tensor self, SymInt[1] shifts, int[1] dims=[])", roll, kOut);
}

}  // namespace opyard::aten
