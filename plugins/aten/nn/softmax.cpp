// Softmax and its logarithm.
#include "common/nn/softmax.hpp"

#include <cmath>
#include <limits>

#include "aten/decompositions/needs.hpp"
#include "aten/decompositions/results.hpp"
#include "aten/decompositions/term.hpp"

namespace opyard::aten {
namespace {

Tensor softmax(const Ops& ops, const Tensor& self, int64_t dim, optional<DType> dtype) {
  const bool converts = dtype && *dtype != self.dtype();
  return ops.softmax(converts ? ops.to_copy(self, *dtype) : self, dim, false);
}

Tensor log_softmax_kernel(const Ops& ops, const Tensor& self, int64_t dim, bool half_to_float) {
  const DType dtype = rules::softmax<SymTensor>(self, dim, half_to_float).dtype;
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
  const Tensor is_masked = ops.all(ops.eq(self, ops.number(-HUGE_VAL)), IntList(&dim, 1), true);
  return ops.contiguous(ops.where(is_masked, ops.number(0), plain));
}

// For a device without bool tensors. The sum of any other line is at least 1.
Tensor safe_softmax_by_clamping(const Ops& ops, const Tensor& self, int64_t dim,
                                optional<DType> dtype) {
  const Tensor input = ops.as(self, dtype.value_or(self.dtype()));
  const decomposed::Wanted wanted = rules::softmax(input, dim, false).output();
  if (self.numel() == 0) return wanted.empty_beside(self);
  const IntList along(&dim, 1);
  const decomposed::Term x(ops, ops.widened(input));
  const double lowest = x.dtype() == DType::Float64 ? std::numeric_limits<double>::lowest()
                                                    : std::numeric_limits<float>::lowest();
  const auto powers = exp(x - clamp(x.apply(&Ops::amax, along, true), lowest, nullopt));
  const auto total = clamp(powers.apply(&Ops::sum, along, true), 1, nullopt);
  return as_result(ops, (powers / total).tensor(), wanted);
}

void decompose_safe_softmax(const Definer& define) {
  using namespace decomposed;
  define.decomposition(
      "_safe_softmax", safe_softmax_by_clamping,
      Needs(kFloats).own({kCopy}).wide({"amax", "clamp", kAdd, "exp", kSum, kDiv}));
  define.decomposition(
      "_safe_softmax", safe_softmax,
      Needs(kFloats).own({"_softmax", kEq, kWhere, kCopy}).in(DType::Bool, {"all.dims"}));
}

}  // namespace

void define_softmax(const Definer& define) {
  define.primitive("_softmax(Tensor self, int dim, bool half_to_float)", kOut);
  define.primitive(
      "_softmax_backward_data(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype)");
  define.implicit("softmax.int(Tensor self, int dim, ScalarType? dtype=None)", softmax,
                  kExplicitOut);
  define.implicit("special_softmax(Tensor self, int dim, ScalarType? dtype=None)",
                  Alias{"softmax.int"});
  define.composite("_safe_softmax(Tensor self, int dim, ScalarType? dtype=None)", safe_softmax);
  decompose_safe_softmax(define);

  define.composite("_log_softmax(Tensor self, int dim, bool half_to_float)", log_softmax_kernel,
                   kOut);
  define.implicit("log_softmax.int(Tensor self, int dim, ScalarType? dtype=None)", log_softmax,
                  kExplicitOut);
  define.implicit("special_log_softmax(Tensor self, int dim, *, ScalarType? dtype=None)",
                  Alias{"log_softmax.int"});
}

}  // namespace opyard::aten
