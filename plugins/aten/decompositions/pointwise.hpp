// A pointwise decomposition is a formula. The operator's own rule checks the arguments before it,
// and chooses the dtype and strides of the result.
#pragma once

#include <map>
#include <string_view>

#include "aten/decompositions/needs.hpp"
#include "aten/decompositions/term.hpp"
#include "common/pointwise/rules.hpp"

namespace opyard::aten::decomposed {

namespace element = common::element;

// The inputs and parameters of the operator's element function, in its order.
class Operands {
 public:
  Operands(const Ops& ops, const rules::Pointwise& plan, const Needs& needs)
      : ops(ops), plan(plan), needs_(needs) {}

  // It is promoted if the needs have copy_, and also widened if they are wide.
  Term operator[](size_t input) const;
  Term as_given(size_t input) const { return {ops, *plan.inputs()[input]}; }
  double parameter(size_t place) const { return plan.parameters.at(place).to<double>(); }
  // Unlike a literal, it has the dtype of the formula whatever it meets.
  Term constant(const Scalar& value) const;

  // For an operator whose rule chooses among several.
  template <class Function>
  bool computes() const {
    return plan.function->place == element::kPlaceOf<Function>;
  }

  const Ops& ops;
  const rules::Pointwise& plan;

 private:
  DType dtype() const;

  const Needs& needs_;
};

class Routes {
 public:
  // It may return `decline`.
  using Formula = Term (*)(const Operands& in);

  struct Route {
    Formula formula;
    Needs needs;
    Source source;
  };

  // An operator's later routes are preferred to its earlier ones.
  void add(std::string_view name, const Needs& needs, Formula formula, Source source = Source());
  std::span<const Route> of(std::string_view name) const;

 private:
  std::map<std::string_view, std::vector<Route>> routes_;
};

void add_activation_routes(Routes& routes);
void add_arithmetic_routes(Routes& routes);
void add_logic_routes(Routes& routes);

}  // namespace opyard::aten::decomposed
