#include "loader/program/autocast.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace opyard::loader {
namespace {

using core::graph::Node;
using core::graph::Operand;
using core::graph::ValueId;
using core::graph::ValueInfo;

// These round their operands to 16 bits. An operator that autocast runs in float32 needs no list:
// widening loses nothing, so it is right wherever the result is float32.
constexpr auto kRounding = std::to_array<std::string_view>({"_convolution",
                                                            "addmm",
                                                            "addmv",
                                                            "baddbmm",
                                                            "bmm",
                                                            "conv1d",
                                                            "conv2d",
                                                            "conv3d",
                                                            "conv_transpose1d",
                                                            "conv_transpose2d",
                                                            "conv_transpose3d",
                                                            "convolution",
                                                            "einsum",
                                                            "linalg_matmul",
                                                            "linear",
                                                            "matmul",
                                                            "mm",
                                                            "mv",
                                                            "prelu",
                                                            "scaled_dot_product_attention",
                                                            "tensordot"});

bool is_short(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

bool casts_to(std::string_view op, DType result) {
  if (!op.starts_with("aten::")) return false;
  op.remove_prefix(op.rfind(':') + 1);
  if (result == DType::Float32) return op != "view.dtype";
  return is_short(result) && std::ranges::count(kRounding, op.substr(0, op.find('.'))) != 0;
}

void cast(Operand& operand, DType dtype, std::vector<ValueInfo>& values, std::vector<Node>& nodes) {
  for (Operand& item : operand.items) cast(item, dtype, values, nodes);
  if (operand.kind != Operand::Kind::Computed) return;
  const ValueInfo given = values[operand.value];
  const bool is_eligible = is_short(given.dtype) || given.dtype == DType::Float32;
  if (given.tag != OY_TAG_TENSOR || !is_eligible || given.dtype == dtype) return;
  const Operand result = Operand::of(static_cast<ValueId>(values.size()));
  values.push_back({.name = given.name + "_autocast", .dtype = dtype});
  nodes.push_back(
      {.name = values.back().name,
       .op = "aten::_to_copy",
       .arguments = {{"self", operand}, {"dtype", Operand::of(oy_value_dtype(to_c(dtype)))}},
       .results = {result}});
  operand = result;
}

}  // namespace

void insert_autocasts(Node& call, std::vector<ValueInfo>& values, std::vector<Node>& nodes) {
  if (call.results.empty() || call.results[0].kind != Operand::Kind::Computed) return;
  const ValueInfo result = values[call.results[0].value];
  if (result.tag != OY_TAG_TENSOR || !casts_to(call.op, result.dtype)) return;
  for (core::graph::Argument& argument : call.arguments) {
    cast(argument.operand, result.dtype, values, nodes);
  }
}

}  // namespace opyard::loader
