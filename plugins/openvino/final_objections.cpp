#include "final_objections.hpp"

#include <algorithm>
#include <cmath>

#include "rules.hpp"
#include "values.hpp"

namespace opyard::openvino {
namespace {

constexpr int kDeepestSearch = 4;

// OpenVINO keeps 16-bit values wider than PyTorch does, which can tip a comparison.
const char* compares_exactly(const Node& node) {
  const std::optional<Scalar> number = number_in(&node.arguments()[1]);
  const bool is_exact = number && (number->to<double>() == 0 || std::isinf(number->to<double>()));
  const DType dtype = promoted_dtype(node);
  return is_exact || !is_floating(dtype) || dtype == DType::Float32 ? nullptr
                                                                    : "it compares in 16 bits";
}

// As masked max pooling does. Kernels run that one node, so no check sends the whole part to them.
bool reads_infinite_literal(const Graph& graph, const Node& node, int depth = 0) {
  bool found = false;
  for_each_tensor(node.arguments(), [&](const oy_value& argument) {
    if (&argument == node.find("attn_mask")) return;
    const oy_node* producer = graph.variable_of(argument)->producer;
    if (producer == nullptr || depth == kDeepestSearch || (traits_of(producer) & kMoves) == 0)
      return;
    found |=
        infinite_literal_in(producer) != 0 || reads_infinite_literal(graph, producer, depth + 1);
  });
  return found;
}

bool has_subnormal_literal(const Node& node) {
  return std::ranges::any_of(node.arguments(), [](const oy_value& argument) {
    return std::fpclassify(number_in(&argument).value_or(0).to<float>()) == FP_SUBNORMAL;
  });
}

// Whether float32 values are cast to 16 bits and then read as float32, which is done to round them.
bool undoes_a_cast(const Graph& graph, const Node& node) {
  bool undoes = false;
  if (result_of(node).dtype() != DType::Float32) return false;
  for_each_read(node, [&](const oy_value& argument) {
    const DType dtype = tensor_in(argument).dtype();
    if (dtype != DType::Float16 && dtype != DType::BFloat16) return;
    const oy_node* step = graph.variable_of(argument)->producer;
    for (int depth = 0;
         step != nullptr && depth < kDeepestSearch && (traits_of(step) & kMoves) != 0; ++depth) {
      const oy_node* before = nullptr;
      for_each_read(step, [&](const oy_value& source) {
        if ((traits_of(step) & kCasts) != 0) undoes |= tensor_in(source).dtype() != dtype;
        if (before == nullptr) before = graph.variable_of(source)->producer;
      });
      step = before;
    }
  });
  return undoes;
}

}  // namespace

const char* final_objection_to(const Graph& graph, const Node& node) {
  const unsigned traits = traits_of(node);
  if (traits == 0) return nullptr;
  if (has_subnormal_literal(node)) return "it has a subnormal literal, which OpenVINO reads as 0";
  if (undoes_a_cast(graph, node))
    return "it undoes a cast, whose rounding OpenVINO would leave out";
  if ((traits & kCompares) != 0) return compares_exactly(node);
  const bool loses =
      (traits & kLosesNan) != 0 && !takes_masks(node) && reads_infinite_literal(graph, node);
  return loses ? "it reads an infinity, of which OpenVINO would make a number" : nullptr;
}

}  // namespace opyard::openvino
