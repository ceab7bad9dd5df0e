// Comparisons, operations on truth values, and the functions that choose one of their operands.
#include <cmath>
#include <limits>

#include "aten/decompositions/pointwise.hpp"

namespace opyard::aten::decomposed {
namespace {

Term negation(const Term& truth) { return truth.apply(&Ops::logical_not); }
Term both(const Term& a, const Term& b) { return Term::binary(&Ops::logical_and, a, b); }
Term either(const Term& a, const Term& b) { return Term::binary(&Ops::logical_or, a, b); }

// Only a single element can be promoted to a narrower dtype, in which it may be 0.
Term truth_of(const Operands& in, size_t input) {
  Tensor given = in.as_given(input).tensor();
  if (given.dim() == 0 && given.dtype() != DType::Bool) given = in[input].tensor();
  if (!is_host_scalar(given)) return {in.ops, in.ops.as(given, DType::Bool)};
  return {in.ops, host_scalar(in.ops, value_of(given), DType::Bool)};
}

template <Term::Which kOp>
Term of_truths(const Operands& in) {
  return Term::binary(kOp, truth_of(in, 0), truth_of(in, 1));
}

// For a device that can do nothing with truth values but cast them. It is 0 or 1.
Term truth_as_float(const Operands& in, size_t input) {
  return {in.ops, in.ops.as(truth_of(in, input).tensor(), DType::Float32)};
}

template <Term::Which kOp>
Term of_negations(const Operands& in) {
  return negation(Term::binary(kOp, negation(truth_of(in, 0)), negation(truth_of(in, 1))));
}

template <Term::Which kOp>
Term same_order(const Operands& in) {
  return Term::binary(kOp, in[0], in[1]);
}

template <Term::Which kOp>
Term swapped(const Operands& in) {
  return Term::binary(kOp, in[1], in[0]);
}

void add_comparison_routes(Routes& routes) {
  using In = const Operands&;
  constexpr DType kTruth = DType::Bool;
  const auto by = [](Needs::Names names) { return Needs(kAllKinds).own(names); };
  // No comparison is the negation of another, because all but ne are false for NaN.
  routes.add(kLt, by({kLe}).in(kTruth, {"logical_and", "logical_not"}),
             [](In in) { return both(at_most(in[0], in[1]), negation(at_most(in[1], in[0]))); });
  routes.add(kLe, by({kLt, kEq}).in(kTruth, {"logical_or"}),
             [](In in) { return either(less(in[0], in[1]), equal(in[0], in[1])); });
  routes.add(kEq, by({kLe}).in(kTruth, {"logical_and"}),
             [](In in) { return both(at_most(in[0], in[1]), at_most(in[1], in[0])); });
  routes.add(kEq, by({"ne.Tensor"}).in(kTruth, {"logical_not"}),
             [](In in) { return negation(same_order<&Ops::ne>(in)); });
  routes.add("ne.Tensor", by({kEq}).in(kTruth, {"logical_not"}),
             [](In in) { return negation(equal(in[0], in[1])); });
  // The result's strides follow the first operand, so these may have to reorder it.
  routes.add(kLt, by({"gt.Tensor"}).in(kTruth, {kCopy}), swapped<&Ops::gt>);
  routes.add("gt.Tensor", by({kLt}).in(kTruth, {kCopy}), swapped<&Ops::lt>);
  routes.add(kLe, by({"ge.Tensor"}).in(kTruth, {kCopy}), swapped<&Ops::ge>);
  routes.add("ge.Tensor", by({kLe}).in(kTruth, {kCopy}), swapped<&Ops::le>);

  const Routes::Formula differs = [](In in) { return Term::binary(&Ops::ne, in[0], in[0]); };
  routes.add("isnan", by({"ne.Tensor"}), differs);
  routes.add("isinf", Needs(kBool | kIntegers).own({"ne.Tensor"}), differs);
  routes.add("isinf", Needs(kFloats).own({"abs", kEq}),
             [](In in) { return equal(abs(in[0]), HUGE_VAL); });
}

void add_truth_routes(Routes& routes) {
  using In = const Operands&;
  const auto by = [](Needs::Names names) {
    return Needs(kAllKinds).own({kCopy}).in(DType::Bool, {kCopy}).in(DType::Bool, names);
  };
  const auto by_float = [&](const char* name) { return by({}).in(DType::Float32, {name, kCopy}); };
  routes.add("logical_not", by_float(kAdd), [](In in) { return truth_as_float(in, 0) - 1; });
  routes.add("logical_not", by({kWhere}), [](In in) {
    return truth_of(in, 0).apply(&Ops::where, in.ops.number(false), in.ops.number(true));
  });
  routes.add("logical_not", by({"bitwise_not"}),
             [](In in) { return truth_of(in, 0).apply(&Ops::bitwise_not); });
  routes.add("logical_not", Needs(kAllKinds).own({kEq}), [](In in) { return equal(in[0], 0); });

  routes.add("logical_and", by_float(kMul),
             [](In in) { return truth_as_float(in, 0) * truth_as_float(in, 1); });
  routes.add("logical_and", by({"logical_or", "logical_not"}), of_negations<&Ops::logical_or>);
  routes.add("logical_and", by({kMul}), of_truths<&Ops::mul>);
  routes.add("logical_and", by({kWhere}),
             [](In in) { return where(truth_of(in, 0), truth_of(in, 1), 0); });
  routes.add("logical_and", by({"bitwise_and.Tensor"}), of_truths<&Ops::bitwise_and>);
  routes.add("logical_or", by_float(kAdd),
             [](In in) { return truth_as_float(in, 0) + truth_as_float(in, 1); });
  routes.add("logical_or", by({"logical_and", "logical_not"}), of_negations<&Ops::logical_and>);
  routes.add("logical_or", by({kAdd}), of_truths<&Ops::add>);
  routes.add("logical_or", by({kWhere}),
             [](In in) { return where(truth_of(in, 0), 1, truth_of(in, 1)); });
  routes.add("logical_or", by({"bitwise_or.Tensor"}), of_truths<&Ops::bitwise_or>);
  routes.add("logical_xor", by({"ne.Tensor"}), of_truths<&Ops::ne>);

  routes.add("bitwise_not", Needs(kIntegers).own({kAdd}), [](In in) { return -1 - in[0]; });
  routes.add("bitwise_not", Needs(kBool).own({"logical_not"}),
             [](In in) { return negation(in[0]); });
  routes.add("bitwise_and.Tensor", Needs(kBool).own({"logical_and"}),
             same_order<&Ops::logical_and>);
  routes.add("bitwise_or.Tensor", Needs(kBool).own({"logical_or"}), same_order<&Ops::logical_or>);
  routes.add("bitwise_xor.Tensor", Needs(kBool).own({"logical_xor"}),
             same_order<&Ops::logical_xor>);
}

// Adding -0 changes no number.
Term where_by_masked_fill(const Operands& in) {
  const Term condition = truth_of(in, 0);
  const Scalar nothing = is_floating(in.plan.dtype) ? Scalar(-0.0) : Scalar(0);
  return in[1].apply(&Ops::masked_fill, negation(condition).tensor(), nothing) +
         in[2].apply(&Ops::masked_fill, condition.tensor(), nothing);
}

template <bool kLargest>
Term extreme_by_where(const Operands& in) {
  const Term a = in[0];
  const Term b = in[1];
  return where(equal(b, b), where(kLargest ? less(a, b) : less(b, a), b, a), b);
}

// For a device without bool tensors.
Term maximum_by_amax(const Operands& in) {
  const std::array operands = {in[0].tensor(), in[1].tensor()};
  DimList sizes = common::broadcast(operands[0].sizes(), operands[1].sizes());
  sizes.insert(0, 2);
  const Tensor pair = operands[is_host_scalar(operands[0]) ? 1 : 0].new_empty(sizes, in.plan.dtype);
  int64_t place = 0;
  for (const Tensor& operand : operands) {
    const Tensor half = in.ops.select(pair, 0, place++);
    is_host_scalar(operand) ? in.ops.fill(half, value_of(operand)) : in.ops.copy(half, operand);
  }
  return {in.ops, in.ops.amax(pair, DimList{0})};
}

template <Term::Which kOpposite>
Term extreme_by_opposite(const Operands& in) {
  return mirrored(Term::binary(kOpposite, mirrored(in[0]), mirrored(in[1])));
}

// The limits of clamp and its kin. There is at least one, so the result is a new tensor.
struct Limits {
  explicit Limits(const Operands& in) {
    using Integers = std::numeric_limits<int64_t>;
    const auto& [low, high, unused] = in.plan.parameters;
    const bool is_real = is_floating(in.plan.dtype);
    if (is_real ? high.to<double>() != HUGE_VAL : high.to<int64_t>() != Integers::max()) max = high;
    if (is_real ? low.to<double>() != -HUGE_VAL : low.to<int64_t>() != Integers::min()) min = low;
    if (!max) min = low;
  }

  optional<Scalar> min;
  optional<Scalar> max;
};

Term clamp_by_where(const Operands& in) {
  const Limits limits(in);
  Term x = in[0];
  const auto limit = [&](const Scalar& value, bool is_min) {
    const Term bound = in.constant(value);
    x = where(is_min ? less(x, bound) : less(bound, x), bound,
              std::isnan(value.to<double>()) ? bound : x);
  };
  if (limits.min) limit(*limits.min, true);
  if (limits.max) limit(*limits.max, false);
  return x;
}

Term clamp_by_extremes(const Operands& in) {
  const Limits limits(in);
  const Term x = limits.min ? Term::binary(&Ops::maximum, in[0], in.constant(*limits.min)) : in[0];
  return limits.max ? Term::binary(&Ops::minimum, x, in.constant(*limits.max)) : x;
}

Term clamp_by_halves(const Operands& in) {
  const Limits limits(in);
  const Term x = limits.min ? in[0].apply(&Ops::clamp_min, *limits.min) : in[0];
  return limits.max ? x.apply(&Ops::clamp_max, *limits.max) : x;
}

Term by_clamp(const Operands& in) {
  const Limits limits(in);
  return in[0].apply(&Ops::clamp, limits.min, limits.max);
}

Term clamp_to_tensors(const Operands& in) {
  const Term x =
      Term::binary(in.computes<element::Minimum>() ? &Ops::minimum : &Ops::maximum, in[0], in[1]);
  return in.computes<element::Clamp>() ? Term::binary(&Ops::minimum, x, in[2]) : x;
}

Term replace_non_numbers(const Operands& in) {
  const Term x = in[0];
  const auto value = [&](size_t place) { return in.constant(in.plan.parameters.at(place)); };
  const Term finite = where(equal(x, HUGE_VAL), value(1), where(equal(x, -HUGE_VAL), value(2), x));
  return where(equal(x, x), finite, value(0));
}

void add_selection_routes(Routes& routes) {
  using In = const Operands&;
  const auto all = [](Needs::Names names) { return Needs(kAllKinds).own(names); };
  const auto numbers = [](Needs::Names names) { return Needs(kNumbers).own(names); };
  routes.add(kWhere,
             all({"masked_fill.Scalar", kAdd, kCopy})
                 .in(DType::Bool, {"logical_not"})
                 .argument(0, {DType::Bool}),
             where_by_masked_fill);
  routes.add(kWhere, Needs(kBool).own({"logical_and", "logical_or", "logical_not"}),
             [](In in) { return either(both(in[0], in[1]), both(negation(in[0]), in[2])); });
  routes.add("masked_fill.Scalar", all({kWhere, kCopy}).argument(1, {DType::Bool}), [](In in) {
    return where(in.as_given(1), in.constant(in.plan.parameters[0]), in[0]);
  });

  routes.add("maximum", all({"amax", kCopy, kFill}), maximum_by_amax);
  routes.add("maximum", all({kEq, kLt, kWhere, kCopy}), extreme_by_where<true>);
  routes.add("maximum", numbers({"minimum", kAdd, kCopy}), extreme_by_opposite<&Ops::minimum>);
  routes.add("minimum", all({kEq, kLt, kWhere, kCopy}), extreme_by_where<false>);
  routes.add("minimum", numbers({"maximum", kAdd, kCopy}), extreme_by_opposite<&Ops::maximum>);

  routes.add("clamp", numbers({kLt, kWhere}), clamp_by_where);
  routes.add("clamp", numbers({"maximum", "minimum"}), clamp_by_extremes);
  routes.add("clamp", numbers({"clamp_min", "clamp_max"}), clamp_by_halves);
  routes.add("clamp", Needs(kFloats).own({"hardtanh"}),
             [](In in) { return in[0].apply(&Ops::hardtanh, in.parameter(0), in.parameter(1)); });
  for (const char* name : {"clamp_min", "clamp_max", "hardtanh"}) {
    routes.add(name, numbers({"clamp"}), by_clamp);
  }
  routes.add("clamp.Tensor", numbers({"maximum", "minimum", kCopy}), clamp_to_tensors);

  // Both give 0 for -0.
  routes.add("abs", numbers({kLt, kWhere, kAdd}),
             [](In in) { return where(less(0, in[0]), in[0], 0 - in[0]); });
  routes.add("abs", Needs(kFloats).own({"maximum", kAdd}),
             [](In in) { return Term::binary(&Ops::maximum, in[0], 0 - in[0]) + 0; });
  routes.add("sign", all({kLt, kWhere}), [](In in) {
    const Term below = where(less(in[0], 0), in.constant(-1), in.constant(0));
    return where(less(0, in[0]), in.constant(1), below);
  });
  routes.add("nan_to_num", Needs(kFloats).own({kEq, kWhere}), replace_non_numbers);
}

}  // namespace

void add_logic_routes(Routes& routes) {
  add_comparison_routes(routes);
  add_truth_routes(routes);
  add_selection_routes(routes);
}

}  // namespace opyard::aten::decomposed
