#include "by_hand.hpp"

#include <algorithm>
#include <cmath>
#include <openvino/op/broadcast.hpp>
#include <openvino/op/concat.hpp>
#include <openvino/op/not_equal.hpp>
#include <openvino/op/reduce_logical_or.hpp>
#include <openvino/op/scatter_update.hpp>
#include <openvino/op/select.hpp>
#include <openvino/op/shape_of.hpp>
#include <openvino/op/slice.hpp>

#include "operators.hpp"
#include "values.hpp"

namespace opyard::openvino {
namespace {

using namespace ov::op;

// The frontend transposes the whole tensor for these, or spells out an index for each element.
// ScatterUpdate changes a key/value cache where it lies.
FxId scatter_slices(FxGraph& graph, FxId self, FxId indices, FxId values, int64_t dim,
                    int64_t rank) {
  return graph.add({self, indices, values}, [=](const ov::OutputVector& in) {
    const Port shape = make<v3::ShapeOf>(in[0]);
    const auto between = [&](int64_t start, int64_t end) {
      return make<v8::Slice>(shape, integers({start}), integers({end}), integers({1}));
    };
    const ov::OutputVector sizes = {between(0, dim), make<v3::ShapeOf>(in[1]),
                                    between(dim + 1, rank)};
    const Port slices = make<v3::Broadcast>(like(in[2], in[0]), make<v0::Concat>(sizes, 0));
    return make<v3::ScatterUpdate>(in[0], in[1], slices, integer(dim));
  });
}

// Where a mask closes a whole row, as left padding does, PyTorch gives zeros and OpenVINO NaN.
FxId zero_closed_rows(FxGraph& graph, FxId result, FxId mask, int64_t dim) {
  return graph.add({result, mask}, [dim](const ov::OutputVector& in) {
    const Port is_open = in[1].get_element_type() == ov::element::boolean
                             ? in[1]
                             : make<v1::NotEqual>(as_float(in[1]), real(-HUGE_VALF));
    const Port has_open = make<v1::ReduceLogicalOr>(is_open, integer(dim), true);
    return make<v1::Select>(has_open, in[0], like(real(0), in[0]));
  });
}

}  // namespace

FxId zero_for_minus_infinity(FxGraph& graph, FxId floats) {
  return graph.add({floats}, [](const ov::OutputVector& in) {
    const Port is_kept = make<v1::NotEqual>(as_float(in[0]), real(-HUGE_VALF));
    return make<v1::Select>(is_kept, in[0], like(real(0), in[0]));
  });
}

std::optional<FxId> translate_by_hand(FxGraph& graph, const Node& node, FxNode& call) {
  const std::string_view base = base_of(node);
  const std::vector<FxArgument> given = call.arguments;
  const int64_t rank = result_of(node).dim();
  if (base == "index_copy") {
    const int64_t dim = node.find("dim")->as_int;
    return scatter_slices(graph, given[0].node, given[2].node, given[3].node,
                          dim < 0 ? dim + rank : dim, rank);
  }
  if (base == "index_put") {
    const std::vector<FxArgument>& indices = given[1].items;
    const auto index = std::ranges::find_if_not(indices, &FxArgument::is_none);
    return scatter_slices(graph, given[0].node, index->node, given[2].node, index - indices.begin(),
                          rank);
  }
  if (base == "scaled_dot_product_attention" && is_given(node.find("attn_mask"))) {
    return zero_closed_rows(graph, graph.add(call), given[3].node, -1);
  }
  // With count_include_pad, OpenVINO would count what ceil_mode lets a window overhang.
  if (base.starts_with("avg_pool") && !is_padded(node)) {
    call.arguments[5].literal = v0::Constant::create(ov::element::boolean, {}, {false});
  }
  // OpenVINO's own find a NaN greater than any number.
  if (base == "gt" || base == "ge") {
    call.op = base == "gt" ? "aten.lt.Tensor" : "aten.le.Tensor";
    std::swap(call.arguments[0], call.arguments[1]);
  }
  if (base == "_safe_softmax") {
    call.op = "aten.softmax.int";
    return zero_closed_rows(graph, graph.add(call), given[0].node, node.find("dim")->as_int);
  }
  return std::nullopt;
}

}  // namespace opyard::openvino
