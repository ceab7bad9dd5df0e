#include "constants.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <openvino/op/transpose.hpp>

namespace opyard::openvino {

ov::element::Type element_type_of(DType dtype) {
  using namespace ov::element;
  static const std::map<DType, Type> types = {
      {DType::Float32, f32}, {DType::Float16, f16}, {DType::BFloat16, bf16},
      {DType::Int64, i64},   {DType::Int32, i32},   {DType::Int16, i16},
      {DType::Int8, i8},     {DType::UInt8, u8},    {DType::Bool, boolean}};
  return types.at(dtype);
}

StoredForm stored_form_of(const Graph& graph, const Tensor& constant) {
  std::vector<int64_t> order(constant.dim());
  std::iota(order.begin(), order.end(), 0);
  if (constant.is_contiguous()) return {constant, order};
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t dim) { return constant.stride(dim); });
  const Tensor permuted = graph.runtime().op("aten::permute")(constant, order);
  return {graph.runtime().op("aten::contiguous")(permuted), order};
}

Port constant_of(const Graph& graph, const Tensor& constant) {
  const auto [block, order] = stored_form_of(graph, constant);
  const ov::Shape shape(block.sizes().begin(), block.sizes().end());
  Port stored = std::make_shared<ov::op::v0::Constant>(
      element_type_of(block.dtype()), shape, block.data(), std::make_shared<Tensor>(block));
  if (std::ranges::is_sorted(order)) return stored;
  std::vector<int64_t> inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[order[i]] = static_cast<int64_t>(i);
  return make<ov::op::v1::Transpose>(stored, integers(inverse));
}

}  // namespace opyard::openvino
