// The parts of the aten plugin: definitions, and the kernels that serve every backend.
// Those all take symbols, so they read shapes through sym_sizes() and the like.
#pragma once

#include <opyard/plugin.hpp>

#include "common/dims.hpp"
#include "common/formats.hpp"
#include "common/registrar.hpp"

namespace opyard::aten {

using common::nearest_format;
using common::SymTensor;
using SymDims = common::Dims<SymInt>;

// Composites call these through the dispatcher, so they reach whichever kernel wins.
struct Operators {
  RuntimeRef runtime;

  Operator add = runtime.handle("aten::add.Tensor");
  Operator addmm = runtime.handle("aten::addmm");
  Operator arange = runtime.handle("aten::arange.start_step");
  Operator bmm = runtime.handle("aten::bmm");
  Operator clone = runtime.handle("aten::clone");
  Operator copy = runtime.handle("aten::copy_");
  Operator div = runtime.handle("aten::div.Tensor");
  Operator div_mode = runtime.handle("aten::div.Tensor_mode");
  Operator empty = runtime.handle("aten::empty.memory_format");
  Operator empty_like = runtime.handle("aten::empty_like");
  Operator empty_strided = runtime.handle("aten::empty_strided");
  Operator expand = runtime.handle("aten::expand");
  Operator fill = runtime.handle("aten::fill_.Scalar");
  Operator local_scalar = runtime.handle("aten::_local_scalar_dense");
  Operator mm = runtime.handle("aten::mm");
  Operator mul = runtime.handle("aten::mul.Tensor");
  Operator reshape = runtime.handle("aten::reshape");
  Operator select = runtime.handle("aten::select.int");
  Operator slice = runtime.handle("aten::slice.Tensor");
  Operator softmax = runtime.handle("aten::_softmax");
  Operator sub = runtime.handle("aten::sub.Tensor");
  Operator sum = runtime.handle("aten::sum.dim_IntList");
  Operator t = runtime.handle("aten::t");
  Operator to_copy = runtime.handle("aten::_to_copy");
  Operator unsafe_view = runtime.handle("aten::_unsafe_view");
  Operator unsqueeze = runtime.handle("aten::unsqueeze");
  Operator view = runtime.handle("aten::view");
  Operator zeros = runtime.handle("aten::zeros");
};

struct Registrars {
  Library library;
  common::Registrar<Operators> explicit_autograd;
  common::Registrar<Operators> implicit_autograd;
};

inline bool has_data(const Tensor& tensor) {
  return tensor.device() != Device::meta() && !tensor.is_fake();
}

// As wrap_dim(), but a 0-dimensional tensor has no dimension.
size_t indexed_dim(int64_t dim, const Tensor& self);

// `shape` with its -1 worked out, for the `count` elements of the shape `before`.
SymDims infer_sizes(SymIntList before, SymInt count, SymIntList shape);

// `tensor` if it has just the strides of that format, also where a size is 1; else a copy that has.
Tensor in_format(const Operators& ops, const Tensor& tensor, MemoryFormat format);

// A copy with the same strides and offset, in a copy of the whole storage. A decomposed program
// counts on that, for it has as_strided read the result of a scatter as the model read its input.
Tensor clone_with_storage(const Operators& ops, const Tensor& self);
// The same, but a tensor with elements in one place gives a dense copy.
Tensor clone_to_overwrite(const Operators& ops, const Tensor& self);
// Whether the storage holds the tensor's elements, once each, and nothing else.
bool fills_storage(const Tensor& self);

// Copies `src` into the view `part`, without broadcasting.
void replace_part(const Operators& ops, const Tensor& part, const Tensor& src);

// Sends a factory's calls to the backend of their Device argument.
void select_backend_by_device(const Library& library, const char* name, Source source = Source());

void define_operators(const Library& library);
void register_along_dimensions(const Library& library, RuntimeRef runtime);
void define_images(const Library& library);
void register_arithmetic(const Registrars& registrars);
void register_copies(const Registrars& registrars);
void register_devices(const Registrars& registrars);
void register_factories(const Registrars& registrars);
void register_images(const Library& library);
void register_matrix(const Registrars& registrars);
void register_movement(const Library& library);
void register_pieces(const Registrars& registrars);
void register_reshapes(const Registrars& registrars);
void register_views(const Registrars& registrars);

}  // namespace opyard::aten
