#include "program/formats/autocast.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "program/formats/pt2_types.hpp"
#include "program/model/recorded_dtypes.hpp"

namespace opyard::loader {
namespace {

using core::graph::is_autocast_dtype;

// On some device these round their operands to 16 bits, and the dtype that was recorded for the
// result says whether they did. An operator that autocast runs in float32 needs no list: widening
// loses nothing, so it is right wherever the result is float32.
// clang-format off
constexpr auto kRounding = std::to_array<std::string_view>({
    "_convolution", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d",
    "conv_transpose3d", "convolution", "addbmm", "addmm", "addmv", "addr", "baddbmm", "bmm",
    "einsum", "inner", "linalg_matmul", "linalg_vecdot", "linear", "matmul", "mm", "mv",
    "tensordot", "prelu", "scaled_dot_product_attention"});
// clang-format on

// A recurrent layer multiplies in the dtype of these, while its state may stay in float32.
constexpr auto kRecurrentWeights =
    std::to_array<std::string_view>({"params", "w_ih", "w_hh", "b_ih", "b_hh"});

bool is_recurrent(std::string_view op) {
  return op.starts_with("lstm") || op.starts_with("gru") || op.starts_with("rnn_");
}

bool casts_to(std::string_view op, DType result) {
  if (result == DType::Float32) return op != "view.dtype";
  return is_autocast_dtype(result) &&
         std::ranges::count(kRounding, op.substr(0, op.find('.'))) != 0;
}

}  // namespace

Autocast autocast_within(std::span<const JsonValue> arguments, Autocast outside) {
  const std::string& device = arguments[0]["as_string"].as_text();
  const auto is_there = [&](const JsonValue& meta) {
    return meta["device"]["type"].as_text() == device;
  };
  // A region leaves the tensors of other devices alone.
  if (std::ranges::none_of(arguments[4]["as_graph"]["graph"]["tensor_values"].members(),
                           is_there)) {
    return outside;
  }
  if (!arguments[2]["as_bool"].as_bool()) return std::nullopt;
  if (const auto dtype = arguments[1].find("as_scalar_type")) return read_dtype(*dtype);
  return outside.value_or(device == "cpu" ? DType::BFloat16 : DType::Float16);
}

void insert_autocasts(core::graph::Node& call, DType dtype,
                      std::vector<core::graph::ValueInfo>& values,
                      std::vector<core::graph::Node>& nodes) {
  constexpr std::string_view kNamespace = "aten::";
  if (!call.op.starts_with(kNamespace) || call.results.empty() ||
      call.results[0].kind != core::graph::Operand::Kind::Computed) {
    return;
  }
  const std::string_view op = std::string_view(call.op).substr(kNamespace.size());
  const core::graph::ValueInfo result = values[call.results[0].value];
  const bool only_weights = is_recurrent(op);
  if (result.tag != OY_TAG_TENSOR || !(only_weights || casts_to(op, result.dtype))) return;
  for (auto& [name, operand] : call.arguments) {
    if (only_weights && std::ranges::count(kRecurrentWeights, name) == 0) continue;
    cast_tensors(operand, is_autocast_dtype, only_weights ? dtype : result.dtype, values, nodes);
  }
}

}  // namespace opyard::loader
