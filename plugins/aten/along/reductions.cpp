// Reductions, sorts and softmaxes, in terms of the forms that backends implement.
#include "common/reduction/reductions.hpp"

#include <limits>

#include "aten/along/along.hpp"

namespace opyard::aten::along {
namespace {

using Which = Operator Ops::*;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor mean(const Ops& ops, const Tensor& self, optional<DType> dtype) {
  return ops.mean(self, nullopt, false, dtype);
}

template <Which kReduction>
Tensor of_everything(const Ops& ops, const Tensor& self) {
  return (ops.*kReduction)(self);
}

template <Which kReduction>
Tensor of_one_dim(const Ops& ops, const Tensor& self, int64_t dim, bool keepdim) {
  return (ops.*kReduction)(self, IntList(&dim, 1), keepdim);
}

Pair aminmax(const Ops& ops, const Tensor& self, optional<int64_t> dim, bool keepdim) {
  const IntList dims = dim ? IntList(&*dim, 1) : IntList();
  return {ops.amin(self, dims, keepdim), ops.amax(self, dims, keepdim)};
}

template <Which kExtreme>
Tensor index_of(const Ops& ops, const Tensor& self, optional<int64_t> dim, bool keepdim) {
  common::check_kind(self.dtype(), common::kNumbers);
  if (dim) return std::get<1>((ops.*kExtreme).template call<Pair>(self, *dim, keepdim));
  common::rules::check_has_extreme(self, common::DimSet().set());
  const Tensor flat = ops.reshape(self, SymDims{self.sym_numel()});
  const Tensor index = std::get<1>((ops.*kExtreme).template call<Pair>(flat, 0));
  return keepdim ? ops.unsafe_view(index, SymDims(self.dim(), 1)) : index;
}

Pair sort(const Ops& ops, const Tensor& self, int64_t dim, bool descending) {
  return ops.sort.call<Pair>(self, false, dim, descending);
}

Tensor argsort(const Ops& ops, const Tensor& self, int64_t dim, bool descending) {
  return std::get<1>(sort(ops, self, dim, descending));
}

Tensor argsort_stable(const Ops& ops, const Tensor& self, bool stable, int64_t dim,
                      bool descending) {
  return std::get<1>(ops.sort.call<Pair>(self, stable, dim, descending));
}

void check_joins(const char* name, const OptionalTensor& piece, const Tensor& self) {
  if (piece && piece->dim() != self.dim()) {
    common::fail(OY_INVALID_ARGUMENT, "'{}' has shape {}, but needs as many dimensions as {}", name,
                 piece->sym_sizes(), self.sym_sizes());
  }
}

Tensor diff(const Ops& ops, const Tensor& self, int64_t n, int64_t dim,
            const OptionalTensor& prepend, const OptionalTensor& append) {
  if (self.dim() == 0) common::fail(OY_INVALID_ARGUMENT, "'self' needs at least 1 dimension");
  if (n < 0) common::fail(OY_INVALID_ARGUMENT, "'n' is {}, but must be 0 or more", n);
  common::wrap_dim(dim, self);
  check_joins("prepend", prepend, self);
  check_joins("append", append, self);
  if (n == 0) return ops.clone(self);
  std::vector<Tensor> pieces;
  for (const OptionalTensor& piece : {prepend, OptionalTensor(self), append}) {
    if (piece) pieces.push_back(*piece);
  }
  Tensor result = pieces.size() == 1 ? self : ops.concatenate(pieces, dim);
  const Operator& subtract = result.dtype() == DType::Bool ? ops.ne : ops.sub;
  do {
    result = subtract(ops.slice(result, dim, 1), ops.slice(result, dim, 0, -1));
  } while (--n > 0 && !known_equal(result.sym_size(dim), 0));
  return result;
}

Tensor logsumexp(const Ops& ops, const Tensor& self, IntList dims, bool keepdim) {
  const DType dtype = is_floating(self.dtype()) ? self.dtype() : common::kDefaultFloat;
  const Tensor x = ops.as(self, common::arithmetic_dtype(dtype));
  if (common::has_no_elements(x.sym_sizes())) {
    return ops.as(ops.log(ops.sum(x, dims, keepdim)), dtype);
  }
  // An infinite shift would give NaN.
  const Tensor largest = ops.amax(x, dims, true);
  const Tensor shift =
      ops.where(ops.eq(ops.abs(largest), ops.number(kInfinity)), ops.number(0), largest);
  const Tensor sum = ops.sum(ops.exp(ops.sub(x, shift)), dims, keepdim);
  return ops.as(ops.add(ops.log(sum), ops.view(shift, sum.sym_sizes())), dtype);
}

Tensor log_softmax_kernel(const Ops& ops, const Tensor& self, int64_t dim, bool half_to_float) {
  const DType dtype = common::rules::softmax<SymTensor>(self, dim, half_to_float).dtype;
  if (common::has_no_elements(self.sym_sizes())) return self.new_empty(self.sym_sizes(), dtype);
  const IntList dims(&dim, 1);
  const Tensor x = ops.contiguous(ops.widened(self));
  const Tensor shifted = ops.sub(x, ops.amax(x, dims, true));
  const Tensor result = ops.sub(shifted, ops.log(ops.sum(ops.exp(shifted), dims, true)));
  return in_format(ops, ops.as(result, dtype), MemoryFormat::Contiguous);
}

Tensor log_softmax(const Ops& ops, const Tensor& self, int64_t dim, optional<DType> dtype) {
  return ops.log_softmax(ops.as(self, dtype.value_or(self.dtype())), dim, false);
}

// A line that is -inf throughout gives zeros instead of NaN.
Tensor safe_softmax(const Ops& ops, const Tensor& self, int64_t dim, optional<DType> dtype) {
  const Tensor plain = ops.softmax(ops.as(self, dtype.value_or(self.dtype())), dim, false);
  const Tensor is_masked = ops.all(ops.eq(self, ops.number(-kInfinity)), IntList(&dim, 1), true);
  return ops.contiguous(ops.where(is_masked, ops.number(0), plain));
}

}  // namespace

void register_reductions(const Kernels& kernels) {
  const auto& fixed = kernels.explicit_autograd;
  fixed.kernel("mean", mean);
  fixed.kernel("max", of_everything<&Ops::amax>);
  fixed.kernel("min", of_everything<&Ops::amin>);
  fixed.kernel("any", of_everything<&Ops::any>);
  fixed.kernel("all", of_everything<&Ops::all>);
  fixed.kernel("any.dim", of_one_dim<&Ops::any>);
  fixed.kernel("all.dim", of_one_dim<&Ops::all>);
  fixed.kernel("aminmax", aminmax);
  fixed.kernel("argmax", index_of<&Ops::max>);
  fixed.kernel("argmin", index_of<&Ops::min>);
  fixed.kernel("sort", sort);
  fixed.kernel("logsumexp", logsumexp);
  fixed.kernel("_log_softmax", log_softmax_kernel);
  fixed.kernel("_safe_softmax", safe_softmax);
  kernels.implicit_autograd.kernel("argsort", argsort);
  kernels.implicit_autograd.kernel("argsort.stable", argsort_stable);
  kernels.implicit_autograd.kernel("diff", diff);
  kernels.implicit_autograd.kernel("log_softmax.int", log_softmax);
}

}  // namespace opyard::aten::along
