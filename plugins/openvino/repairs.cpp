#include "repairs.hpp"

#include <algorithm>
#include <openvino/op/ops.hpp>
#include <optional>
#include <set>

#include "operators.hpp"

namespace opyard::openvino {
namespace {

using namespace ov::op;

// With a factor beyond this, or its inverse, folded into them, weights may overflow or vanish.
constexpr float kLargestFoldedFactor = 0x1p40F;

template <class... Ops>
bool is_any(const ov::Node* node) {
  return (ov::is_type<Ops>(node) || ...);
}

// Which of a model's values differ from run to run.
class Variation {
 public:
  explicit Variation(const ov::NodeVector& nodes) {
    for (const auto& node : nodes) {
      // A size may be fixed even if the whole shape is not.
      if (is_any<util::ShapeOfBase>(node.get())) continue;
      if (is_any<v0::Parameter>(node.get()) ||
          std::ranges::any_of(node->input_values(), std::ref(*this))) {
        varying_.insert(node.get());
      }
    }
  }

  bool operator()(const Port& value) const { return varying_.contains(value.get_node()); }

  // If the node is arithmetic on floats with one constant operand, the place of the other.
  std::optional<size_t> beside_constant(const ov::Node* node) const {
    if (!is_any<v1::Add, v1::Subtract, v1::Multiply, v1::Divide>(node) ||
        !node->get_element_type().is_real() ||
        (*this)(node->input_value(0)) == (*this)(node->input_value(1))) {
      return std::nullopt;
    }
    return (*this)(node->input_value(0)) ? 0 : 1;
  }

 private:
  std::set<const ov::Node*> varying_;
};

// What computes the value, behind all that the optimiser can remove or move aside.
const ov::Node* source_of(const Port& value) {
  const ov::Node* node = value.get_node();
  while (is_any<v0::Convert, v1::ConvertLike, v0::Negative, v1::Reshape, v0::Squeeze, v15::Squeeze,
                v0::Unsqueeze, v1::Transpose, util::BroadcastBase, util::GatherBase, v8::Slice,
                v1::StridedSlice, v1::Split, v1::VariadicSplit, v0::Concat, v0::Tile>(node)) {
    node = node->get_input_node_ptr(0);
  }
  return node;
}

bool scales(const ov::Node* node) { return is_any<v1::Multiply, v1::Divide>(node); }

bool is_extreme(const Port& factor) {
  const auto* constant = ov::as_type<const v0::Constant>(source_of(factor));
  return constant != nullptr && std::ranges::any_of(constant->cast_vector<float>(), [](float each) {
           const float size = std::abs(each);
           return size > kLargestFoldedFactor || (size > 0 && size < 1 / kLargestFoldedFactor);
         });
}

bool is_one(const Port& value) {
  const auto* constant = ov::as_type<const v0::Constant>(source_of(value));
  return constant != nullptr && value.get_partial_shape() == ov::PartialShape{} &&
         constant->cast_vector<float>() == std::vector{1.0F};
}

bool is_sum_of_products(const Variation& varies, const Port& value) {
  const ov::Node* source = source_of(value);
  const std::optional<size_t> place = varies.beside_constant(source);
  if (place && scales(source)) source = source_of(source->input_value(*place));  // addmm's alpha
  return is_any<v0::MatMul, v1::Convolution, v1::GroupConvolution>(source);
}

// OpenVINO makes x + (a + b) of (x + a) + b, and x * b + a * b of (x + a) * b. The first skips a
// rounding that the model may count on, the second cancels digits, and a * b may not fit a float.
bool would_combine_constants(const Variation& varies, const ov::Node* node, const Port& operand) {
  const ov::Node* source = source_of(operand);
  if (is_any<v5::BatchNormInference>(source)) return !scales(node);
  const std::optional<size_t> place = varies.beside_constant(source);
  if (!place) return false;
  if (!scales(node)) return !scales(source);
  // A bias is one more term of its sum, and is scaled as they are.
  return scales(source) || !is_sum_of_products(varies, source->input_value(*place));
}

// The same value, NaN too, but no optimisation looks through it.
Port opaque(const Port& value) { return make<v1::Maximum>(value, value); }

// OpenVINO's conversion rounds a quarter of all numbers the wrong way.
bool rounds_wrongly(const ov::Node& node) {
  const auto is_widened = [](const ov::Input<ov::Node>& use) {
    return is_any<v0::Convert, v1::ConvertLike>(use.get_node());
  };
  return is_any<v0::Convert, v1::ConvertLike>(&node) &&
         node.get_element_type() == ov::element::bf16 &&
         node.get_input_element_type(0) != ov::element::bf16 &&
         !std::ranges::all_of(node.get_output_target_inputs(0), is_widened);
}

// By Veltkamp's splitting, which would overflow for the largest.
Port rounded_to_bfloat16(const Port& x) {
  const Port scaled = make<v1::Multiply>(x, real(0x1p16F + 1));
  const Port head = make<v1::Subtract>(scaled, make<v1::Subtract>(scaled, x));
  return make<v1::Select>(make<v1::Less>(make<v0::Abs>(x), real(0x1p111F)), head, x);
}

}  // namespace

void repair(ov::Model& model) {
  const ov::NodeVector nodes = model.get_ordered_ops();
  const Variation varies(nodes);
  std::set<ov::Input<ov::Node>> kept_apart;
  ov::NodeVector reciprocals;
  for (const auto& node : nodes) {
    const std::optional<size_t> place = varies.beside_constant(node.get());
    if (!place) continue;
    const bool stands_alone = scales(node.get()) && is_extreme(node->input_value(1 - *place));
    // As it fuses c / x into the product or reduction that makes x, the CPU device computes x / c.
    // 1 / x becomes a power instead, in which form OpenVINO still knows a norm.
    const bool divides_constant = is_any<v1::Divide>(node.get()) && place == 1;
    if (divides_constant && is_one(node->input_value(0))) {
      reciprocals.push_back(node);
      continue;
    }
    if (stands_alone || divides_constant ||
        would_combine_constants(varies, node.get(), node->input_value(*place))) {
      kept_apart.insert(node->input(*place));
    }
    if (stands_alone) kept_apart.merge(node->get_output_target_inputs(0));
  }
  for (const auto& input : kept_apart)
    input.replace_source_output(opaque(input.get_source_output()));
  for (const auto& node : nodes) {
    if (!rounds_wrongly(*node)) continue;
    node->input(0).replace_source_output(rounded_to_bfloat16(as_float(node->input_value(0))));
  }
  for (const auto& each : reciprocals) {
    const Port exponent = v0::Constant::create(each->get_element_type(), {}, {-1});
    each->output(0).replace(make<v1::Power>(each->input_value(1), exponent));
  }
}

}  // namespace opyard::openvino
