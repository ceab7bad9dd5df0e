#include "hazards.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "rules.hpp"
#include "values.hpp"

namespace opyard::openvino {
namespace {

// The loop has no exit, so that it is vectorised.
template <class Integer>
bool has_large_integers(const Tensor& tensor) {
  const auto* elements = static_cast<const Integer*>(tensor.data());
  const int64_t count = tensor.numel();
  unsigned found = 0;
  for (int64_t i = 0; i < count; ++i) {
    found |= static_cast<unsigned>(elements[i] >= kExactIntegers || elements[i] <= -kExactIntegers);
  }
  return found != 0;
}

}  // namespace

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

Demand own_demand(const Node& node, const oy_value& argument) {
  const unsigned traits = traits_of(node);
  const bool makes_bools = (traits & kCasts) != 0 && result_of(node).dtype() == DType::Bool;
  if ((traits & kLosesNan) == 0 && !makes_bools) return Demand::Nothing;
  return &argument == node.find("attn_mask") || takes_masks(node) ? Demand::Mask : Demand::Finite;
}

std::vector<Demand> find_demands(const Graph& graph) {
  std::vector<Demand> demands(graph.variables().size());
  const auto demand_on = [&](const oy_value& value) -> Demand& {
    return demands[graph.variable_of(value)->index];
  };
  for (const Node node : std::views::reverse(graph.nodes())) {
    Demand passed_on = Demand::Nothing;
    for_each_tensor(node.results(), [&](const oy_value& result) {
      if (is_floating(tensor_in(result).dtype()))
        passed_on = std::max(passed_on, demand_on(result));
    });
    for_each_read(node, [&](const oy_value& argument) {
      Demand own = own_demand(node, argument);
      if (own == Demand::Nothing) {
        own = passed_on == Demand::Mask && !keeps_mask(node, argument) ? Demand::Finite : passed_on;
      }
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

bool meets(Range range, Demand demand) {
  return demand == Demand::Nothing ||
         (demand == Demand::Mask ? range.high < HUGE_VAL : range.is_finite());
}

std::vector<bool> find_read_exactly(const Graph& graph) {
  std::vector<bool> is_exact(graph.variables().size());
  for (const oy_variable* output : graph.outputs()) is_exact[output->index] = true;
  for (const Node node : std::views::reverse(graph.nodes())) {
    // Their weights must stay constants, and a subnormal one is lost in the sum.
    if (sums_products(node) || base_of(node).find("batch_norm") != std::string_view::npos) continue;
    bool passes = false;
    for_each_tensor(node.results(), [&](const oy_value& each) {
      passes |= is_exact[graph.variable_of(each)->index];
    });
    if (!passes && !tells_tiny_from_zero(node)) continue;
    for_each_read(node,
                  [&](const oy_value& each) { is_exact[graph.variable_of(each)->index] = true; });
  }
  return is_exact;
}

void require(Demand demand, Range range, const std::string& name) {
  if (meets(range, demand)) return;
  throw Error(OY_NOT_IMPLEMENTED,
              '"' + name + "\" has a NaN or an infinity, of which OpenVINO may make a number");
}

void require(Demand demand, const Tensor& tensor, const std::string& name) {
  if (demand == Demand::Nothing) return;
  if (is_floating(tensor.dtype())) return require(demand, content_of(tensor).range, name);
  if (tensor.dtype() == DType::Int64
          ? has_large_integers<int64_t>(tensor)
          : tensor.dtype() == DType::Int32 && has_large_integers<int32_t>(tensor)) {
    throw Error(OY_NOT_IMPLEMENTED,
                '"' + name + "\" has an integer of over 24 bits, which OpenVINO may round");
  }
}

}  // namespace opyard::openvino
