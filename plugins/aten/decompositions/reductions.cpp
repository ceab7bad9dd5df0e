// Sums, means, extremes, tests of truth, and running totals.
#include "aten/decompositions/needs.hpp"
#include "aten/decompositions/results.hpp"
#include "aten/decompositions/term.hpp"
#include "common/reduction/lines.hpp"

namespace opyard::aten::decomposed {
namespace {

using Reduction = rules::Reduction<Tensor>;
using common::element::Largest;

int64_t terms_of(const Reduction& plan) {
  return rules::term_count(plan.input->sizes(), plan.reduced);
}

// A matrix with the terms of one result in each row.
Tensor as_rows_of_terms(const Ops& ops, const Tensor& input, const Reduction& plan) {
  DimList order;
  for (const bool reduced : {false, true}) {
    for (int64_t dim = 0; dim < input.dim(); ++dim) {
      if (plan.reduced[dim] == reduced) order.push_back(dim);
    }
  }
  const int64_t rows = common::element_count(plan.output().sizes.span());
  return ops.reshape(ops.permute(input, order), DimList{rows, terms_of(plan)});
}

// For a new tensor with the result's elements in order.
Tensor as_reduced(const Ops& ops, const Tensor& values, const Reduction& plan) {
  return as_result(ops, ops.reshape(values, plan.output().sizes), plan.output());
}

Tensor mean_by_sum(const Ops& ops, const Tensor& self, optional<IntList> dims, bool keepdim,
                   optional<DType> dtype) {
  const Reduction plan = rules::mean_dims(self, dims, keepdim, dtype);
  const Term total(ops, ops.sum(ops.as(self, plan.dtype), dims, keepdim));
  return as_result(ops, (total / static_cast<double>(terms_of(plan))).tensor(), plan.output());
}

OrDecline<Tensor> sum_by_mean(const Ops& ops, const Tensor& self, optional<IntList> dims,
                              bool keepdim, optional<DType> dtype) {
  const Reduction plan = rules::sum_dims(self, dims, keepdim, dtype);
  if (!is_floating(plan.dtype)) return decline;
  if (self.numel() == 0) return ops.fill(Wanted(plan.output()).empty_beside(self), 0);
  const Term mean(ops, ops.mean(ops.widened(ops.as(self, plan.dtype)), dims, keepdim));
  return as_result(ops, (mean * static_cast<double>(terms_of(plan))).tensor(), plan.output());
}

OrDecline<Tensor> sum_by_mm(const Ops& ops, const Tensor& self, optional<IntList> dims,
                            bool keepdim, optional<DType> dtype) {
  const Reduction plan = rules::sum_dims(self, dims, keepdim, dtype);
  if (!is_floating(plan.dtype)) return decline;
  const Tensor ones = ops.fill(self.new_empty({terms_of(plan), 1}, plan.dtype), 1);
  return as_reduced(ops, ops.mm(as_rows_of_terms(ops, ops.as(self, plan.dtype), plan), ones), plan);
}

template <Term::Which kOpposite>
Tensor extreme_of_mirrored(const Ops& ops, const Tensor& self, IntList dims, bool keepdim) {
  const Reduction plan = rules::extreme<Largest>(self, dims, keepdim);
  const Term extreme = mirrored(mirrored({ops, self}).apply(kOpposite, dims, keepdim));
  return as_result(ops, extreme.tensor(), plan.output());
}

Tensor amax_by_max(const Ops& ops, const Tensor& self, IntList dims, bool keepdim) {
  const Reduction plan = rules::extreme<Largest>(self, dims, keepdim);
  return as_reduced(ops, std::get<0>(ops.max.call<Pair>(as_rows_of_terms(ops, self, plan), 1)),
                    plan);
}

// Of an odd number of terms, the middle one is in both halves.
Tensor amax_by_halving(const Ops& ops, const Tensor& self, IntList dims, bool keepdim) {
  const Reduction plan = rules::extreme<Largest>(self, dims, keepdim);
  Tensor rows = as_rows_of_terms(ops, self, plan);
  do {
    const int64_t half = (rows.size(1) + 1) / 2;
    rows = ops.maximum(ops.narrow(rows, 1, 0, half), ops.narrow(rows, 1, -half, half));
  } while (rows.size(1) > 1);
  return as_reduced(ops, rows, plan);
}

// The first place that has the extreme. If that is NaN, it equals nothing.
template <Term::Which kExtreme>
Pair extreme_and_place(const Ops& ops, const Tensor& self, int64_t dim, bool keepdim) {
  const rules::Extreme plan = rules::max_dim(self, dim, keepdim);
  const IntList along(&dim, 1);
  DimList line(self.sizes().size(), 1);
  const int64_t length = self.dim() == 0 ? 1 : (line[plan.dim] = self.sizes()[plan.dim]);
  const Term places(ops,
                    ops.view(ops.arange(0, length, 1, DType::Int64, nullopt, self.device()), line));
  const Term x(ops, self);
  const Term extreme = x.apply(kExtreme, along, true);
  const Term hits =
      where(equal(x, x), where(equal(x, extreme), places, static_cast<double>(length)), places);
  const auto [values, indices] = plan.outputs();
  return {as_result(ops, ops.reshape(extreme.tensor(), values.sizes), values),
          as_result(ops, ops.amin(hits.tensor(), along, keepdim), indices)};
}

// `kCount` of the truth values as `kDType` is other than 0 if any holds.
template <Term::Which kCount, DType kDType>
Tensor any_by_counting(const Ops& ops, const Tensor& self, optional<IntList> dims, bool keepdim) {
  const Reduction plan = rules::truth<common::element::Sum>(self, dims, keepdim);
  if (self.numel() == 0) {
    return as_reduced(ops, ops.fill(self.new_empty(plan.output().sizes, DType::Bool), false), plan);
  }
  const Tensor truths = ops.as(self, DType::Bool);
  if (plan.reduced.none()) return copied_to_result(ops, truths, plan.output());
  const Tensor count = (ops.*kCount)(ops.as(truths, kDType), dims.value_or(IntList()), keepdim);
  return as_result(ops, ops.as(count, DType::Bool), plan.output());
}

// any and all, by each other.
template <Term::Which kOther>
Tensor truth_by_negation(const Ops& ops, const Tensor& self, optional<IntList> dims, bool keepdim) {
  const Reduction plan = rules::truth<common::element::Sum>(self, dims, keepdim);
  const Tensor truth = ops.logical_not((ops.*kOther)(ops.logical_not(self), dims, keepdim));
  return as_result(ops, truth, plan.output());
}

// Each pass doubles the number of terms that an element has taken in.
OrDecline<Tensor> cumsum_by_doubling(const Ops& ops, const Tensor& self, int64_t dim,
                                     optional<DType> dtype) {
  const rules::Scan plan = rules::cumsum(self, dim, dtype);
  const DType wide = common::arithmetic_dtype(plan.dtype);
  if (is_floating(self.dtype()) ? !is_floating(wide) : wide != DType::Int64) return decline;
  const Tensor totals = ops.copy(self.new_empty(self.sizes(), wide), ops.as(self, plan.dtype));
  const int64_t length = self.dim() == 0 ? 1 : self.size(dim);
  for (int64_t step = 1; step < length; step *= 2) {
    const Tensor later = ops.narrow(totals, dim, step, length - step);
    ops.copy(later, ops.add(later, ops.narrow(totals, dim, 0, length - step)));
  }
  return as_result(ops, totals, plan.output());
}

}  // namespace

void decompose_reductions(const Definer& define) {
  using enum DType;
  const auto floats = [] { return Needs(kFloats).own({kCopy}); };
  const auto all = [] { return Needs(kAllKinds).own({kCopy}); };
  define.decomposition("mean.dim", mean_by_sum, floats().wide({kSum, kDiv}));
  define.decomposition(kSum, sum_by_mm, floats().own({"mm", kFill}));
  define.decomposition(kSum, sum_by_mean, floats().own({kFill}).wide({"mean.dim", kMul}));
  define.decomposition("cumsum", cumsum_by_doubling, floats().wide({kAdd, kCopy}));
  define.decomposition("cumsum", cumsum_by_doubling,
                       Needs(kBool | kIntegers).own({kCopy}).in(Int64, {kAdd, kCopy}));

  define.decomposition("amax", amax_by_halving, all().own({"maximum"}));
  define.decomposition("amax", extreme_of_mirrored<&Ops::amin>,
                       Needs(kNumbers).own({"amin", kAdd}));
  define.decomposition("amax", amax_by_max, all().own({"max.dim"}));
  define.decomposition("amin", extreme_of_mirrored<&Ops::amax>,
                       Needs(kNumbers).own({"amax", kAdd}));
  const auto with_places = [](const char* extreme) {
    return Needs(kAllKinds).own({extreme, kEq}).in(Int64, {kArange, kWhere, "amin"});
  };
  define.decomposition("max.dim", extreme_and_place<&Ops::amax>, with_places("amax"));
  define.decomposition("min.dim", extreme_and_place<&Ops::amin>, with_places("amin"));

  const auto counting = [&] { return all().in(Bool, {kCopy, kFill}); };
  const auto negating = [&](const char* other) {
    return all().own({"logical_not"}).in(Bool, {other, "logical_not", kCopy});
  };
  define.decomposition("any.dims", any_by_counting<&Ops::sum, Float32>,
                       counting().in(Float32, {kSum, kCopy}));
  define.decomposition("any.dims", any_by_counting<&Ops::amax, Bool>,
                       counting().in(Bool, {"amax"}));
  define.decomposition("any.dims", truth_by_negation<&Ops::all>, negating("all.dims"));
  define.decomposition("all.dims", truth_by_negation<&Ops::any>, negating("any.dims"));
}

}  // namespace opyard::aten::decomposed
