// Tensors that are put together from pieces, each by the backend's copy_ into a view.
#include <vector>

#include "aten/aten.hpp"
#include "common/dtypes.hpp"

namespace opyard::aten {
namespace {

using common::fail;
using std::nullopt;

// As in PyTorch, a tensor of shape [0] joins others of any shape. Among vectors, it is no matter
// whether one is left out.
bool is_left_out(const Tensor& tensor, int64_t rank) {
  if (tensor.dim() != 1) return false;
  return rank == 1 ? known_equal(tensor.sym_size(0), 0) : tensor.sym_size(0) == 0;
}

void check_pieces(const std::vector<Tensor>& tensors) {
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

SymDims joined_sizes(const std::vector<Tensor>& tensors, const Tensor& model, size_t along) {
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

Tensor cat(const Operators& ops, const std::vector<Tensor>& tensors, int64_t dim) {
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

  const size_t along = common::wrap_dim(dim, *model);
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

Tensor slice_backward(const Operators& ops, const Tensor& grad, SymIntList input_sizes, int64_t dim,
                      SymInt start, SymInt end, SymInt step) {
  Tensor out = ops.zeros(input_sizes, grad.dtype(), nullopt, grad.device());
  ops.copy(ops.slice(out, dim, start, end, step), grad);
  return out;
}

Tensor select_backward(const Operators& ops, const Tensor& grad, SymIntList input_sizes,
                       int64_t dim, SymInt index) {
  Tensor out = ops.zeros(input_sizes, grad.dtype(), nullopt, grad.device());
  ops.copy(ops.select(out, dim, index), grad);
  return out;
}

}  // namespace

void replace_part(const Operators& ops, const Tensor& part, const Tensor& src) {
  if (!common::same(src.sym_sizes(), part.sym_sizes())) {
    fail(OY_INVALID_ARGUMENT, "'src' has shape {}, but the part that it replaces has {}",
         src.sym_sizes(), part.sym_sizes());
  }
  ops.copy(part, src);
}

void register_pieces(const Registrars& registrars) {
  const auto& kernels = registrars.explicit_autograd;
  kernels.kernel("cat", cat);
  kernels.kernel("slice_backward", slice_backward);
  kernels.kernel("select_backward", select_backward);
}

}  // namespace opyard::aten
