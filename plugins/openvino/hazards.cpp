#include "hazards.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "rules.hpp"
#include "values.hpp"

namespace opyard::openvino {
namespace {

constexpr int kDeepestProof = 6;

// As mean(x ** 2) + eps is, under the root of a norm.
bool is_surely_above(const Graph& graph, const oy_value& value, bool strictly, int depth = 0) {
  if (const std::optional<Scalar> number = number_in(&value)) {
    return strictly ? number->to<float>() > 0 : number->to<float>() >= 0;
  }
  const oy_variable* variable = graph.variable_of(value);
  if (variable == nullptr || variable->producer == nullptr || depth == kDeepestProof) return false;
  const Node node = variable->producer;
  const auto holds = [&](size_t argument, bool is_strict) {
    return is_surely_above(graph, node.arguments()[argument], is_strict, depth + 1);
  };
  const std::string_view base = base_of(node);
  if (base == "mean" || base == "sum" || base == "sqrt") return holds(0, strictly);
  if (base == "add") {
    return holds(2, true) &&
           ((holds(0, strictly) && holds(1, false)) || (holds(0, false) && holds(1, strictly)));
  }
  const std::optional<Scalar> exponent = number_in(node.find("exponent"));
  return !strictly && (base == "var" || base == "abs" || (exponent && exponent->to<double>() == 2));
}

// The tensors among its arguments but those that lend only their shape or dtype.
template <class Visit>
void for_each_read(const Node& node, const Visit& visit) {
  const std::string_view base = base_of(node);
  if (base.ends_with("_like") || base.starts_with("new_")) return;
  const std::span<const oy_value> all = node.arguments();
  for_each_tensor(base == "copy"          ? all.subspan(1)
                  : base.ends_with("_as") ? all.first(1)
                                          : all,
                  visit);
}

// Whether a -inf in this argument stays a -inf, beside finite values or others like it.
bool keeps_mask(const Node& node, const oy_value& argument) {
  const auto is_positive = [](const oy_value* value) {
    const std::optional<Scalar> number = number_in(value);
    return number && number->to<double>() > 0;
  };
  const std::string_view base = base_of(node);
  const bool is_first = &argument == node.arguments().data();
  if (base == "add") return is_first || is_positive(node.find("alpha"));
  if (base == "mul" || base == "div") return is_first && is_positive(&node.arguments()[1]);
  return (traits_of(node) & kMoves) != 0 ||
         (is_first && (base == "sub" || base == "addmm" || base == "baddbmm"));
}

// The loop has no exit, so that it is vectorised.
template <class Bits, class Test>
bool any_element(const Tensor& tensor, const Test& test) {
  const auto* elements = static_cast<const Bits*>(tensor.data());
  const int64_t count = tensor.numel();
  unsigned found = 0;
  for (int64_t i = 0; i < count; ++i) found |= static_cast<unsigned>(test(elements[i]));
  return found != 0;
}

template <class Bits>
bool has_special_floats(const Tensor& tensor, Bits exponent, bool allows_minus_infinity) {
  const auto sign = static_cast<Bits>(Bits{1} << ((8 * sizeof(Bits)) - 1));
  const auto allowed = static_cast<Bits>(allows_minus_infinity ? sign | exponent : 0);
  return any_element<Bits>(
      tensor, [=](Bits bits) { return (bits & exponent) == exponent && bits != allowed; });
}

bool breaks(Demand demand, const Tensor& tensor) {
  const auto is_large = [](auto each) { return each >= kExactIntegers || each <= -kExactIntegers; };
  const bool is_mask = demand == Demand::Mask;
  switch (tensor.dtype()) {
    case DType::Int64:
      return any_element<int64_t>(tensor, is_large);
    case DType::Int32:
      return any_element<int32_t>(tensor, is_large);
    case DType::Float32:
      return has_special_floats<uint32_t>(tensor, 0x7F800000, is_mask);
    case DType::BFloat16:
      return has_special_floats<uint16_t>(tensor, 0x7F80, is_mask);
    case DType::Float16:
      return has_special_floats<uint16_t>(tensor, 0x7C00, is_mask);
    default:
      return false;
  }
}

}  // namespace

std::vector<Demand> find_demands(const Graph& graph) {
  std::vector<Demand> demands(graph.variables().size());
  const auto demand_on = [&](const oy_value& value) -> Demand& {
    return demands[graph.variable_of(value)->index];
  };
  for (const Node node : std::views::reverse(graph.nodes())) {
    const bool makes_bools =
        (traits_of(node) & kCasts) != 0 && result_of(node).dtype() == DType::Bool;
    Demand passed_on =
        (traits_of(node) & kLosesNan) != 0 || makes_bools ? Demand::Finite : Demand::Nothing;
    for_each_tensor(node.results(), [&](const oy_value& result) {
      if (is_floating(tensor_in(result).dtype()))
        passed_on = std::max(passed_on, demand_on(result));
    });
    const oy_value* mask = node.find("attn_mask");
    for_each_read(node, [&](const oy_value& argument) {
      const Demand own = &argument == mask || takes_masks(node) ? std::min(passed_on, Demand::Mask)
                         : passed_on == Demand::Mask && !keeps_mask(node, argument) ? Demand::Finite
                                                                                    : passed_on;
      demand_on(argument) = std::max(demand_on(argument), own);
    });
  }
  for (const oy_variable* variable : graph.variables()) {
    const bool is_tensor = variable->value.tag == OY_TAG_TENSOR;
    Demand& demand = demands[variable->index];
    if (!is_tensor || is_integer(tensor_of(*variable).dtype())) demand = Demand::SmallIntegers;
    if (is_tensor && tensor_of(*variable).dtype() == DType::Bool) demand = Demand::Nothing;
  }
  return demands;
}

bool may_break_demand(const Graph& graph, const Node& node, Demand demand) {
  const unsigned traits = traits_of(node);
  if (demand == Demand::SmallIntegers) return (traits & kGrows) != 0;
  if (demand == Demand::Nothing) return false;
  const double infinity = infinite_literal_in(node);
  if (infinity > 0 || (infinity < 0 && demand == Demand::Finite)) {
    return base_of(node) != "clamp";  // there it means no bound
  }
  if (base_of(node) == "var")
    return number_in(node.find("correction")).value_or(1).to<double>() > 0;
  if ((traits & kMakesNan) == 0) return false;
  if (const std::optional<Scalar> exponent = number_in(node.find("exponent"))) {
    const auto power = exponent->to<double>();
    if (power >= 0 && power == std::floor(power)) return false;
  }
  const std::string_view base = base_of(node);
  return !is_surely_above(graph, node.arguments()[base == "div" ? 1 : 0], base != "sqrt");
}

std::vector<bool> find_passed_out(const Graph& graph) {
  std::vector<bool> is_passed(graph.variables().size());
  for (const oy_variable* output : graph.outputs()) is_passed[output->index] = true;
  for (const Node node : std::views::reverse(graph.nodes())) {
    bool passes = false;
    for_each_tensor(node.results(), [&](const oy_value& each) {
      passes |= is_passed[graph.variable_of(each)->index];
    });
    if (!passes || (traits_of(node) & kMoves) == 0) continue;
    for_each_read(node,
                  [&](const oy_value& each) { is_passed[graph.variable_of(each)->index] = true; });
  }
  return is_passed;
}

void require_no_subnormal(const Tensor& constant, const std::string& name) {
  const auto is_subnormal = [](uint32_t bits) { return (bits & 0x7FFFFFFFU) - 1 < 0x7FFFFFU; };
  if (constant.dtype() != DType::Float32 || !constant.is_contiguous() ||
      !any_element<uint32_t>(constant, is_subnormal)) {
    return;
  }
  throw Error(OY_NOT_IMPLEMENTED,
              '"' + name + "\" has subnormal numbers, of which OpenVINO makes 0");
}

void require(Demand demand, const Tensor& tensor, const std::string& name) {
  if (demand == Demand::Nothing || !breaks(demand, tensor)) return;
  throw Error(OY_NOT_IMPLEMENTED,
              '"' + name +
                  (demand == Demand::SmallIntegers
                       ? "\" has an integer of over 24 bits, which OpenVINO may round"
                       : "\" has a NaN or an infinity, of which OpenVINO may make a number"));
}

}  // namespace opyard::openvino
