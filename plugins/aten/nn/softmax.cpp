// Softmax and its logarithm.
#include "common/nn/softmax.hpp"

#include <cmath>

#include "aten/definer.hpp"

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

  define.composite("_log_softmax(Tensor self, int dim, bool half_to_float)", log_softmax_kernel,
                   kOut);
  define.implicit("log_softmax.int(Tensor self, int dim, ScalarType? dtype=None)", log_softmax,
                  kExplicitOut);
  define.implicit("special_log_softmax(Tensor self, int dim, *, ScalarType? dtype=None)",
                  Alias{"log_softmax.int"});
}

}  // namespace opyard::aten
