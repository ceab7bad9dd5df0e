// The four matrix products, by each other.
#include "aten/decompositions/needs.hpp"
#include "aten/decompositions/results.hpp"
#include "common/linalg/matrix.hpp"

namespace opyard::aten::decomposed {
namespace {

Tensor mm_by_bmm(const Ops& ops, const Tensor& self, const Tensor& mat2) {
  const DimList sizes = rules::mm(self, mat2).output().sizes;
  return ops.unsafe_view(ops.bmm(ops.unsqueeze(self, 0), ops.unsqueeze(mat2, 0)), sizes);
}

Tensor addmm_by_baddbmm(const Ops& ops, const Tensor& self, const Tensor& mat1, const Tensor& mat2,
                        const Scalar& beta, const Scalar& alpha) {
  const DimList sizes = rules::addmm(self, mat1, mat2, beta, alpha).output().sizes;
  return ops.unsafe_view(
      ops.baddbmm(self, ops.unsqueeze(mat1, 0), ops.unsqueeze(mat2, 0), beta, alpha), sizes);
}

Tensor bmm_by_mm(const Ops& ops, const Tensor& self, const Tensor& mat2) {
  Tensor result = Wanted(rules::bmm(self, mat2).output()).empty_beside(self);
  for (int64_t i = 0; i < result.size(0); ++i) {
    ops.copy(ops.select(result, 0, i), ops.mm(ops.select(self, 0, i), ops.select(mat2, 0, i)));
  }
  return result;
}

// With a `beta` of 0, the addend is not read.
template <auto kRule, Operator Ops::* kWithAddend>
Tensor without_addend(const Ops& ops, const Tensor& self, const Tensor& mat2) {
  const DimList sizes = kRule(self, mat2).output().sizes;
  return (ops.*kWithAddend)(self.new_empty(sizes, self.dtype()), self, mat2, 0, 1);
}

template <auto kRule, Operator Ops::* kProduct, bool kWidens>
Tensor multiply_and_add(const Ops& ops, const Tensor& self, const Tensor& left, const Tensor& right,
                        const Scalar& beta, const Scalar& alpha) {
  const rules::Product<Tensor> plan = kRule(self, left, right, beta, alpha);
  const auto ready = [&](const Tensor& tensor) { return kWidens ? ops.widened(tensor) : tensor; };
  const auto factor = [&](const Scalar& number) {
    return is_floating(left.dtype()) ? Scalar(number.to<double>()) : Scalar(number.to<int64_t>());
  };
  // As in BLAS, an `alpha` of 0 reads neither matrix.
  const int64_t depth = alpha.to<double>() == 0 ? 0 : left.size(-1);
  Tensor total = (ops.*kProduct)(ready(ops.narrow(left, -1, 0, depth)),
                                 ready(ops.narrow(right, -2, 0, depth)));
  // add scales its second operand, so the device needs no mul.
  if (depth > 0 && alpha.to<double>() != 1) {
    total = ops.add(ops.number(factor(-0.0)), total, factor(alpha));
  }
  if (plan.addend != nullptr) total = ops.add(total, ready(self), factor(beta));
  return as_result(ops, total, plan.output());
}

}  // namespace

void decompose_products(const Definer& define) {
  const auto by = [](Needs::Names names) { return Needs(kNumbers).own(names); };
  define.decomposition("mm", without_addend<rules::mm<Tensor>, &Ops::addmm>, by({"addmm"}));
  define.decomposition("mm", mm_by_bmm, by({"bmm"}));
  define.decomposition("bmm", bmm_by_mm, by({"mm", kCopy}));
  define.decomposition("bmm", without_addend<rules::bmm<Tensor>, &Ops::baddbmm>, by({"baddbmm"}));

  // A 16-bit product is rounded before the addition only where there is none in float32.
  constexpr auto kAddmm = rules::addmm<Tensor>;
  constexpr auto kBaddbmm = rules::baddbmm<Tensor>;
  define.decomposition("addmm", multiply_and_add<kAddmm, &Ops::mm, false>, by({"mm", kAdd}));
  define.decomposition("addmm", addmm_by_baddbmm, by({"baddbmm"}));
  define.decomposition("addmm", multiply_and_add<kAddmm, &Ops::mm, true>,
                       Needs(kFloats).wide({"mm", kAdd}));
  define.decomposition("baddbmm", multiply_and_add<kBaddbmm, &Ops::bmm, false>, by({"bmm", kAdd}));
  define.decomposition("baddbmm", multiply_and_add<kBaddbmm, &Ops::bmm, true>,
                       Needs(kFloats).wide({"bmm", kAdd}));
}

}  // namespace opyard::aten::decomposed
