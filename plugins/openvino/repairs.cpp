#include "repairs.hpp"

#include <algorithm>
#include <openvino/op/divide.hpp>
#include <openvino/op/multiply.hpp>
#include <openvino/op/power.hpp>
#include <openvino/op/shape_of.hpp>
#include <set>

#include "operators.hpp"
#include "rules.hpp"
#include "values.hpp"

namespace opyard::openvino {
namespace {

using namespace ov::op;

// As it fuses c / x into the product or reduction that makes x, the CPU device computes x / c.
void multiply_by_reciprocal(ov::Node& quotient) {
  const Port exponent = v0::Constant::create(quotient.get_element_type(), {}, {-1});
  const Port reciprocal = make<v1::Power>(quotient.input_value(1), exponent);
  quotient.output(0).replace(make<v1::Multiply>(reciprocal, quotient.input_value(0)));
}

}  // namespace

void repair(ov::Model& model) {
  std::set<const ov::Node*> varying;  // from run to run
  const auto varies = [&](const Port& value) { return varying.contains(value.get_node()); };
  std::vector<std::shared_ptr<ov::Node>> quotients;
  for (const auto& node : model.get_ordered_ops()) {
    // A size may be fixed even if the whole shape is not.
    const bool is_shape = ov::is_type<util::ShapeOfBase>(node);
    if (ov::is_type<v0::Parameter>(node) ||
        (!is_shape && std::ranges::any_of(node->input_values(), varies))) {
      varying.insert(node.get());
    }
    if (ov::is_type<v1::Divide>(node) && node->get_element_type().is_real() &&
        !varies(node->input_value(0)) && varies(node->input_value(1))) {
      quotients.push_back(node);
    }
  }
  for (const auto& quotient : quotients) multiply_by_reciprocal(*quotient);
}

bool computes_on_attention(const Graph& part) {
  enum class Origin : uint8_t { Other, Softmax, Attention };
  std::vector<Origin> origins(part.variables().size());
  for (const Node node : part.nodes()) {
    Origin origin = Origin::Other;
    for_each_tensor(node.arguments(), [&](const oy_value& each) {
      origin = std::max(origin, origins[part.variable_of(each)->index]);
    });
    const std::string_view base = base_of(node);
    if (multiplies_matrices(node)) {
      origin = origin == Origin::Softmax ? Origin::Attention : Origin::Other;
    } else if (origin == Origin::Attention && (traits_of(node) & kMoves) == 0) {
      return true;
    }
    if (base.ends_with("softmax")) origin = Origin::Softmax;
    if (base.ends_with("attention")) origin = Origin::Attention;
    for_each_tensor(node.results(),
                    [&](const oy_value& each) { origins[part.variable_of(each)->index] = origin; });
  }
  return false;
}

}  // namespace opyard::openvino
