#include "by_hand.hpp"

#include <cmath>
#include <numbers>
#include <openvino/op/abs.hpp>
#include <openvino/op/add.hpp>
#include <openvino/op/divide.hpp>
#include <openvino/op/erf.hpp>
#include <openvino/op/exp.hpp>
#include <openvino/op/gather.hpp>
#include <openvino/op/less.hpp>
#include <openvino/op/log.hpp>
#include <openvino/op/multiply.hpp>
#include <openvino/op/not_equal.hpp>
#include <openvino/op/reduce_logical_or.hpp>
#include <openvino/op/reduce_max.hpp>
#include <openvino/op/reduce_min.hpp>
#include <openvino/op/reduce_sum.hpp>
#include <openvino/op/reshape.hpp>
#include <openvino/op/scatter_update.hpp>
#include <openvino/op/select.hpp>
#include <openvino/op/subtract.hpp>

#include "cache_writes.hpp"
#include "operators.hpp"
#include "values.hpp"

namespace opyard::openvino {
namespace {

using namespace ov::op;

// The frontend takes log(1 + x), which loses a small x. Its series does not.
Port precise_log1p(const ov::OutputVector& in) {
  constexpr int kTerms = 6;
  constexpr float kSmall = 0.0625F;
  const Port& x = in[0];
  Port series = real(0);
  for (int term = kTerms; term > 0; --term) {
    series =
        make<v1::Multiply>(x, make<v1::Subtract>(real(1.0F / static_cast<float>(term)), series));
  }
  return make<v1::Select>(make<v1::Less>(make<v0::Abs>(x), real(kSmall)), series,
                          make<v0::Log>(make<v1::Add>(x, real(1))));
}

// OpenVINO's is right only to 1e-7, however small its result.
Port precise_erf(const ov::OutputVector& in) {
  constexpr float kSmall = 0.5F;
  constexpr int kTerms = 7;
  const Port& x = in[0];
  const Port square = make<v1::Multiply>(x, x);
  Port series = real(0);
  for (int n = kTerms - 1; n >= 0; --n) {
    const double factor = 2 * std::numbers::inv_sqrtpi / (std::tgamma(n + 1) * ((2 * n) + 1));
    series =
        make<v1::Subtract>(real(static_cast<float>(factor)), make<v1::Multiply>(square, series));
  }
  return make<v1::Select>(make<v1::Less>(make<v0::Abs>(x), real(kSmall)),
                          make<v1::Multiply>(x, series), make<v0::Erf>(x));
}

// OpenVINO's overflows too soon, and gives no subnormal numbers.
Port exp_in_two_halves(const ov::OutputVector& in) {
  const Port root = make<v0::Exp>(make<v1::Multiply>(in[0], real(0.5F)));
  return make<v1::Multiply>(root, root);
}

}  // namespace

// The frontend transposes the whole tensor for these, or spells out an index for each element.
// ScatterUpdate changes a cache where it lies, so it is made to wait for the Gather.
Scatter scatter_slices(FxGraph& graph, const Node& node, const FxNode& call) {
  const int64_t dim = scattered_dimension(node);
  const std::vector<FxArgument>& given = call.arguments;
  const bool is_copy = base_of(node) == "index_copy";
  const FxId indices = is_copy ? given[2].node : given[1].items[dim].node;
  const FxId old_slices = graph.add({given[0].node, indices}, [dim](const ov::OutputVector& in) {
    return make<v8::Gather>(in[0], in[1], integer(dim));
  });
  const auto scatter = [dim](const ov::OutputVector& in) {
    const Port least =
        make<v1::ReduceMin>(make<v1::Reshape>(in[1], integers({-1}), false), integer(0), false);
    const Port never = make<v1::Less>(least, integer(0));
    const Port slices = make<v1::Select>(never, in[2], like(in[3], in[0]));
    return make<v3::ScatterUpdate>(in[0], in[1], slices, integer(dim));
  };
  const FxId values = given[is_copy ? 3 : 2].node;
  return {graph.add({given[0].node, indices, old_slices, values}, scatter), indices, old_slices};
}

FxId fill_closed_rows(FxGraph& graph, FxId result, FxId mask, int64_t dim, float value) {
  return graph.add({result, mask}, [=](const ov::OutputVector& in) {
    const Port is_open = in[1].get_element_type() == ov::element::boolean
                             ? in[1]
                             : make<v1::NotEqual>(as_float(in[1]), real(-HUGE_VALF));
    const Port has_open = make<v1::ReduceLogicalOr>(is_open, integer(dim), true);
    return make<v1::Select>(has_open, in[0], like(real(value), in[0]));
  });
}

FxId softmax_with_subnormals(FxGraph& graph, FxId scores, int64_t dim) {
  return graph.add({scores}, [dim](const ov::OutputVector& in) {
    const Port most = make<v1::ReduceMax>(in[0], integer(dim), true);
    const Port powers = exp_in_two_halves({make<v1::Subtract>(in[0], most)});
    return make<v1::Divide>(powers, make<v1::ReduceSum>(powers, integer(dim), true));
  });
}

FxId zero_for_minus_infinity(FxGraph& graph, FxId floats) {
  return graph.add({floats}, [](const ov::OutputVector& in) {
    const Port is_kept = make<v1::NotEqual>(as_float(in[0]), real(-HUGE_VALF));
    return make<v1::Select>(is_kept, in[0], like(real(0), in[0]));
  });
}

std::optional<FxId> translate_by_hand(FxGraph& graph, const Node& node, FxNode& call) {
  const std::string_view base = base_of(node);
  const std::vector<FxArgument>& given = call.arguments;
  if (base == "log1p") return graph.add({given[0].node}, precise_log1p);
  if (base == "erf") return graph.add({given[0].node}, precise_erf);
  if (base == "exp") return graph.add({given[0].node}, exp_in_two_halves);
  if (base == "squeeze" && result_of(node).dim() == tensor_in(node.arguments()[0]).dim()) {
    return given[0].node;
  }
  if (base == "scaled_dot_product_attention" && is_given(node.find("attn_mask"))) {
    // Where a mask closes a whole row, as left padding does, PyTorch gives zeros and OpenVINO NaN.
    return fill_closed_rows(graph, graph.add(call), given[3].node, -1, 0);
  }
  // With count_include_pad, OpenVINO would count what ceil_mode lets a window overhang.
  if (base.starts_with("avg_pool") && !is_padded(node)) {
    call.arguments[5].literal = v0::Constant::create(ov::element::boolean, {}, {false});
  }
  // As an input, what such a tensor happens to hold could pass for a NaN.
  if (base == "empty") call.op = "aten.zeros.default";
  if (base == "empty_like") call.op = "aten.zeros_like.default";
  if (base == "new_empty") call.op = "aten.new_zeros.default";
  // OpenVINO's own find a NaN greater than any number.
  if (base == "gt" || base == "ge") {
    call.op = base == "gt" ? "aten.lt.Tensor" : "aten.le.Tensor";
    std::swap(call.arguments[0], call.arguments[1]);
  }
  if (base == "_safe_softmax") {
    call.op = "aten.softmax.int";
    return fill_closed_rows(graph, graph.add(call), given[0].node, node.find("dim")->as_int, 0);
  }
  return std::nullopt;
}

}  // namespace opyard::openvino
