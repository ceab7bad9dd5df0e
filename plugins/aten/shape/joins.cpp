// Joining tensors. It all ends in cat, which has the backend's copy_ write each into a view.
#include <algorithm>

#include "aten/definer.hpp"

namespace opyard::aten {
namespace {

// As in PyTorch, a tensor of shape [0] joins others of any shape. Among vectors, it is no matter
// whether one is left out.
bool is_left_out(const Tensor& tensor, int64_t rank) {
  if (tensor.dim() != 1) return false;
  return rank == 1 ? known_equal(tensor.sym_size(0), 0) : tensor.sym_size(0) == 0;
}

void check_pieces(const Tensors& tensors) {
  if (tensors.empty()) fail(OY_INVALID_ARGUMENT, "'tensors' is empty, but needs at least one");
  const Tensor& first = tensors.front();
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].dim() == 0) {
      fail(OY_INVALID_ARGUMENT,
           "tensor {} has no dimension to be joined along: aten::unsqueeze adds one", i);
    }
    if (tensors[i].device() != first.device()) {
      fail(OY_INVALID_ARGUMENT,
           "tensor {} is on {}, but tensor 0 is on {}: move one with aten::to.device", i,
           to_string(first.host(), tensors[i].device()), to_string(first.host(), first.device()));
    }
  }
}

SymDims joined_sizes(const Tensors& tensors, const Tensor& model, size_t along) {
  SymDims sizes(model.sym_sizes());
  sizes[along] = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (is_left_out(tensors[i], model.dim())) continue;
    const SymIntList piece = tensors[i].sym_sizes();
    bool fits = piece.size() == sizes.size();
    for (size_t dim = 0; fits && dim < sizes.size(); ++dim) {
      fits = dim == along || piece[dim] == sizes[dim];
    }
    if (!fits) {
      fail(OY_INVALID_ARGUMENT,
           "tensor {} has shape {}, but must match {} in all dimensions other than {}", i, piece,
           model.sym_sizes(), along);
    }
    sizes[along] = common::plus(sizes[along], piece[along]);
  }
  return sizes;
}

Tensor cat(const Ops& ops, const Tensors& tensors, int64_t dim) {
  check_pieces(tensors);
  DType dtype = tensors.front().dtype();
  MemoryFormat format = nearest_format(tensors.front());
  int64_t rank = 1;
  for (const Tensor& tensor : tensors) {
    rank = std::max(rank, tensor.dim());
    if (tensor.dtype() != dtype) dtype = common::promote(dtype, tensor.dtype());
    if (nearest_format(tensor) != format) format = MemoryFormat::Contiguous;
  }
  const Device device = tensors.front().device();
  const auto model = std::find_if_not(tensors.begin(), tensors.end(),
                                      [&](const Tensor& each) { return is_left_out(each, rank); });
  if (model == tensors.end()) return ops.empty(SymDims{0}, dtype, nullopt, device);

  const size_t along = wrap_dim(dim, *model);
  Tensor out =
      ops.empty(joined_sizes(tensors, *model, along), dtype, nullopt, device, nullopt, format);
  if (!has_data(out)) return out;
  int64_t offset = out.storage_offset();
  for (const Tensor& tensor : tensors) {
    if (tensor.numel() == 0) continue;
    ops.copy(out.as_strided(tensor.sizes(), out.strides(), offset), tensor);
    offset += tensor.sizes()[along] * out.strides()[along];
  }
  return out;
}

Tensor stack(const Ops& ops, const Tensors& tensors, int64_t dim) {
  if (tensors.empty()) fail(OY_INVALID_ARGUMENT, "'tensors' is empty, but needs at least one");
  SymDims sizes(tensors[0].sym_sizes());
  const size_t at = wrap_dim(dim, tensors[0], 1);
  for (size_t i = 1; i < tensors.size(); ++i) {
    if (common::same(tensors[i].sym_sizes(), sizes)) continue;
    fail(OY_INVALID_ARGUMENT, "tensor {} has shape {}, but must have the {} of tensor 0", i,
         tensors[i].sym_sizes(), sizes);
  }
  if (at < sizes.size()) {
    sizes.insert(at, std::ssize(tensors));
    return ops.unsafe_view(ops.cat(tensors, at), sizes);
  }
  Tensors columns;
  for (const Tensor& tensor : tensors) columns.push_back(ops.unsqueeze(tensor, at));
  return ops.cat(columns, at);
}

// A vector becomes a row, and a matrix gets its third dimension last.
template <int64_t kRank>
Tensor at_least(const Ops& ops, const Tensor& self) {
  Tensor view = self;
  while (view.dim() < kRank) view = ops.unsqueeze(view, view.dim() == 2 ? 2 : 0);
  return view;
}

template <int64_t kRank>
Tensors each_at_least(const Ops& ops, const Tensors& tensors) {
  Tensors views;
  for (const Tensor& tensor : tensors) views.push_back(at_least<kRank>(ops, tensor));
  return views;
}

Tensor hstack(const Ops& ops, const Tensors& tensors) {
  const bool joins_columns = !tensors.empty() && tensors[0].dim() > 1;
  return ops.cat(each_at_least<1>(ops, tensors), joins_columns ? 1 : 0);
}

Tensor vstack(const Ops& ops, const Tensors& tensors) {
  return ops.cat(each_at_least<2>(ops, tensors));
}

Tensor dstack(const Ops& ops, const Tensors& tensors) {
  return ops.cat(each_at_least<3>(ops, tensors), 2);
}

Tensor column_stack(const Ops& ops, const Tensors& tensors) {
  Tensors columns;
  for (const Tensor& each : tensors) {
    columns.push_back(each.dim() > 1 ? each : ops.unsqueeze(ops.flattened(each), 1));
  }
  return ops.cat(columns, 1);
}

}  // namespace

void define_joins(const Definer& define) {
  define.composite("cat(Tensor[] tensors, int dim=0)", cat, kCastingOut);
  define.implicit("concat(Tensor[] tensors, int dim=0)", Alias{"cat"}, kCastingOut);
  define.implicit("concatenate(Tensor[] tensors, int dim=0)", Alias{"cat"}, kCastingOut);
  define.differentiable("stack(Tensor[] tensors, int dim=0)", stack, kCastingOut);

  define.implicit("atleast_1d(Tensor self)", at_least<1>);
  define.implicit("atleast_1d.Sequence(Tensor[] tensors) -> Tensor[]", each_at_least<1>);
  define.implicit("atleast_2d(Tensor self)", at_least<2>);
  define.implicit("atleast_2d.Sequence(Tensor[] tensors) -> Tensor[]", each_at_least<2>);
  define.implicit("atleast_3d(Tensor self)", at_least<3>);
  define.implicit("atleast_3d.Sequence(Tensor[] tensors) -> Tensor[]", each_at_least<3>);
  define.implicit("hstack(Tensor[] tensors)", hstack);
  define.implicit("vstack(Tensor[] tensors)", vstack);
  define.implicit("row_stack(Tensor[] tensors)", vstack);
  define.implicit("dstack(Tensor[] tensors)", dstack);
  define.implicit("column_stack(Tensor[] tensors)", column_stack);
}

}  // namespace opyard::aten
