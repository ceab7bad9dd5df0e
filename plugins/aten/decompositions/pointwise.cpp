#include "aten/decompositions/pointwise.hpp"

#include "aten/decompositions/results.hpp"
#include "common/registrar.hpp"

namespace opyard::aten::decomposed {
namespace {

struct RouteKernel {
  std::shared_ptr<const Ops> ops;
  Routes::Route route;  // without a formula, the operator itself is called in float32
};

Tensor in_float32(const Call& call, const Operands& in, const Needs& needs) {
  std::vector<oy_value> arguments(call.arguments().begin(), call.arguments().end());
  Tensors widened;
  bool has_widened = false;
  for (size_t place = 0; place < arguments.size(); ++place) {
    if (arguments[place].tag != OY_TAG_TENSOR || needs.has_own_dtypes(place)) continue;
    has_widened |= from_c(arguments[place].as_tensor->dtype) != DType::Float32;
    size_t input = 0;
    while (in.plan.inputs()[input]->get() != arguments[place].as_tensor) ++input;
    arguments[place].as_tensor = widened.emplace_back(in[input].tensor()).get();
  }
  if (!has_widened) return {};  // only numbers and a mask have led here
  oy_value result{};
  check(call.host()->call(call.op().get(), arguments.data(), arguments.size(), &result, 1));
  return Tensor::adopt(result.as_tensor);
}

OrDecline<Tensor> evaluate(const RouteKernel& kernel, const Call& call,
                           const rules::Pointwise& plan) {
  const auto& [formula, needs, source] = kernel.route;
  const Wanted wanted = plan.output();
  // A number can promote the call to a dtype that no tensor of it has.
  const bool is_widened_integer = formula == nullptr && plan.dtype == DType::Float32;
  if (!needs.is_for(plan.dtype) && !is_widened_integer) return decline;
  const Operands in(*kernel.ops, plan, needs);
  const Tensor result = formula != nullptr ? formula(in).tensor() : in_float32(call, in, needs);
  if (!result.defined()) return decline;
  return as_result(*kernel.ops, result, wanted);
}

template <class Rule>
void register_route(const Definer& define, const char* name, Rule rule,
                    const Routes::Route& route) {
  const auto kernel = std::make_shared<const RouteKernel>(RouteKernel{define.ops(), route});
  common::Registrar(define.library(), kernel, key::CompositeDecomposition, route.needs)
      .planned(name, rule, route.source);
}

// So that a kernel for float32 alone serves the narrower dtypes.
optional<Routes::Route> widening_route(const char* name, const rules::FunctionFacts& function) {
  // The meaning of their arguments depends on the dtype.
  const std::string_view op = name;
  if (op == "nan_to_num" || op == "pow.Tensor_Scalar") return nullopt;
  if ((function.kinds & kFloats) == 0) return nullopt;
  std::vector<DType> dtypes;
  for (const DType dtype : kNamedDTypes) {
    const bool is_real = function.promotes_to_float && op != "div.Tensor_mode";
    if (is_floating(dtype) ? element_size(dtype) == 2 : is_real) dtypes.push_back(dtype);
  }
  Needs needs = Needs(dtypes).wide({name});
  if (function.gives_bool) needs.in(DType::Bool, {kCopy});  // widening may change the strides
  if (op == kWhere) needs.argument(0, {DType::Bool});
  if (op == "masked_fill.Scalar") needs.argument(1, {DType::Bool});
  return Routes::Route{nullptr, needs, Source()};
}

template <class Rule>
void register_routes(const Definer& define, const Routes& routes, const char* name, Rule rule,
                     const rules::FunctionFacts& function) {
  for (const Routes::Route& route : routes.of(name)) register_route(define, name, rule, route);
  if (const auto route = widening_route(name, function)) register_route(define, name, rule, *route);
}

template <class First, class... Others>
constexpr const rules::FunctionFacts& facts_of_first(common::TypeList<First, Others...> /*list*/) {
  return rules::kFacts<First>;
}

template <class... Rows>
void register_rows(const Definer& define, const Routes& routes, common::TypeList<Rows...> /*all*/) {
  const element::Names* names = element::kOperators.names.data();
  (register_routes(define, routes, names++->functional, rules::kRuleOf<Rows>,
                   facts_of_first(typename Rows::Functions())),
   ...);
}

}  // namespace

DType Operands::dtype() const {
  return needs_.widens() ? common::arithmetic_dtype(plan.dtype) : plan.dtype;
}

Term Operands::operator[](size_t input) const {
  const Tensor& given = *plan.inputs()[input];
  if (!needs_.widens() && !needs_.copies()) return as_given(input);
  const DType rounding = needs_.widens() ? plan.rounding_of(given) : plan.dtype;
  if (is_host_scalar(given)) return constant(value_of(host_scalar(ops, value_of(given), rounding)));
  return {ops, ops.as(ops.as(given, rounding), dtype())};
}

Term Operands::constant(const Scalar& value) const {
  return {ops, host_scalar(ops, value, dtype())};
}

void Routes::add(std::string_view name, const Needs& needs, Formula formula, Source source) {
  routes_[name].push_back({formula, needs, source});
}

std::span<const Routes::Route> Routes::of(std::string_view name) const {
  const auto found = routes_.find(name);
  return found != routes_.end() ? found->second : std::span<const Route>();
}

void decompose_pointwise(const Definer& define) {
  Routes routes;
  add_activation_routes(routes);
  add_arithmetic_routes(routes);
  add_logic_routes(routes);
  register_rows(define, routes, decltype(element::kOperators)::RowTypes());
}

}  // namespace opyard::aten::decomposed
