// Repeating elements: in views by broadcasting, and in copies.
#include "aten/checks.hpp"
#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

using common::times;

Tensors broadcast_tensors(const Ops& ops, const Tensors& tensors) {
  SymDims sizes;
  for (const Tensor& tensor : tensors) sizes = common::broadcast(sizes.span(), tensor.sym_sizes());
  Tensors views;
  for (const Tensor& tensor : tensors) {
    const bool fits = common::known_same(tensor.sym_sizes(), sizes);
    views.push_back(fits ? tensor : ops.expand(tensor, sizes));
  }
  return views;
}

Tensors meshgrid_indexing(const Ops& ops, const Tensors& tensors, std::string_view indexing) {
  if (tensors.empty()) fail(OY_INVALID_ARGUMENT, "'tensors' is empty, but needs at least one");
  if (indexing != "ij" && indexing != "xy") {
    fail(OY_INVALID_ARGUMENT, "'indexing' is \"{}\", but must be \"ij\" or \"xy\"", indexing);
  }
  const bool swaps = indexing == "xy" && tensors.size() > 1;
  const auto dim_of = [&](size_t i) { return swaps && i < 2 ? 1 - i : i; };
  SymDims sizes(tensors.size(), 1);
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& tensor = tensors[i];
    if (tensor.dim() > 1) {
      fail(OY_INVALID_ARGUMENT, "tensor {} has shape {}, but must have at most one dimension", i,
           tensor.sym_sizes());
    }
    if (tensor.dtype() != tensors[0].dtype() || tensor.device() != tensors[0].device()) {
      fail(OY_TYPE_MISMATCH, "tensor {} is {} on {}, but must be {} on {}, as tensor 0 is", i,
           tensor.dtype(), to_string(tensor.host(), tensor.device()), tensors[0].dtype(),
           to_string(tensor.host(), tensors[0].device()));
    }
    sizes[dim_of(i)] = tensor.sym_numel();
  }
  Tensors grids;
  for (size_t i = 0; i < tensors.size(); ++i) {
    SymDims line(tensors.size(), 1);
    line[dim_of(i)] = tensors[i].sym_numel();
    grids.push_back(ops.expand(ops.view(tensors[i], line), sizes));
  }
  return grids;
}

Tensors meshgrid(const Ops& ops, const Tensors& tensors) {
  return meshgrid_indexing(ops, tensors, "ij");
}

Tensor cartesian_prod(const Ops& ops, const Tensors& tensors) {
  for (const Tensor& each : tensors) check_rank("tensors", each, 1, 1);
  if (tensors.size() == 1) return tensors[0];
  auto columns = ops.meshgrid.call<Tensors>(tensors, "ij");
  for (Tensor& column : columns) column = ops.flattened(column);
  return ops.stack(columns, 1);
}

Tensor repeat(const Ops& ops, const Tensor& self, SymIntList repeats) {
  if (std::ssize(repeats) < self.dim()) {
    fail(OY_INVALID_ARGUMENT, "'repeats' is {}, but needs a count for each dimension of {}",
         repeats, self.sym_sizes());
  }
  const size_t added = repeats.size() - self.sym_sizes().size();
  SymDims once;
  SymDims often;
  SymDims sizes;
  for (size_t dim = 0; dim < repeats.size(); ++dim) {
    if (repeats[dim] < 0) {
      fail(OY_INVALID_ARGUMENT, "'repeats' is {}, but no count can be negative", repeats);
    }
    const SymInt size = dim < added ? 1 : self.sym_sizes()[dim - added];
    if (!known_equal(repeats[dim], 1)) {
      once.push_back(1);
      often.push_back(repeats[dim]);
    }
    if (!known_equal(size, 1)) {
      once.push_back(size);
      often.push_back(size);
    }
    sizes.push_back(times(size, repeats[dim]));
  }
  return copied_as(ops, ops.expand(ops.reshape(self, once), often), sizes);
}

Tensor tile(const Ops& ops, const Tensor& self, SymIntList dims) {
  SymDims repeats(std::max<int64_t>(self.dim() - std::ssize(dims), 0), 1);
  repeats.append(dims);
  return ops.repeat(self, repeats);
}

Tensor repeat_each(const Ops& ops, const Tensor& self, SymInt repeats, optional<int64_t> dim,
                   optional<SymInt> output_size) {
  if (repeats < 0) fail(OY_INVALID_ARGUMENT, "'repeats' is {}, but cannot be negative", repeats);
  const Tensor input = dim ? self : ops.flattened(self);
  const size_t at = indexed_dim(dim.value_or(0), input);
  SymDims often(input.sym_sizes());
  SymDims sizes = often;
  often.insert(at + 1, repeats);
  sizes[at] = times(sizes[at], repeats);
  if (output_size && *output_size != sizes[at]) {
    fail(OY_INVALID_ARGUMENT, "'output_size' is {}, but the repeats add up to {}", *output_size,
         sizes[at]);
  }
  return copied_as(ops, ops.expand(ops.unsqueeze(input, at + 1), often), sizes);
}

Tensor repeat_by_counts(const Ops& ops, const Tensor& self, const Tensor& repeats,
                        optional<int64_t> dim, optional<SymInt> output_size) {
  const Tensor input = dim ? self : ops.flattened(self);
  const size_t at = indexed_dim(dim.value_or(0), input);
  const SymDims each{input.sym_sizes()[at]};
  if (!common::broadcasts_to(repeats.sym_sizes(), each)) {
    fail(OY_INVALID_ARGUMENT,
         "'repeats' has shape {}, but must hold one count, or one for each of the {} elements",
         repeats.sym_sizes(), each[0]);
  }
  return ops.index_select(input, at, ops.repeat_indices(ops.expand(repeats, each), output_size));
}

}  // namespace

void define_repeats(const Definer& define) {
  define.implicit("broadcast_to(Tensor(a) self, SymInt[] size) -> Tensor(a)", Alias{"expand"});
  define.implicit("broadcast_tensors(Tensor[] tensors) -> Tensor[]", broadcast_tensors);
  define.implicit("meshgrid(Tensor[] tensors) -> Tensor[]", meshgrid);
  define.implicit("meshgrid.indexing(Tensor[] tensors, *, str indexing) -> Tensor[]",
                  meshgrid_indexing);
  define.implicit("cartesian_prod(Tensor[] tensors)", cartesian_prod);

  define.differentiable("repeat(Tensor self, SymInt[] repeats)", repeat, kOut);
  define.implicit("tile(Tensor self, SymInt[] dims)", tile);
  define.primitive("repeat_interleave.Tensor(Tensor repeats, *, SymInt? output_size=None)",
                   kOut | kDynamicShape);
  define.implicit(
      "repeat_interleave.self_Tensor(Tensor self, Tensor repeats, int? dim=None, *, "
      "SymInt? output_size=None)",
      repeat_by_counts);
  define.implicit(
      "repeat_interleave.self_int(Tensor self, SymInt repeats, int? dim=None, *, "
      "SymInt? output_size=None)",
      repeat_each);
}

}  // namespace opyard::aten
