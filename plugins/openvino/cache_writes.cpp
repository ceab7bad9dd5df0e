#include "cache_writes.hpp"

#include <algorithm>
#include <cstring>

#include "values.hpp"

namespace opyard::openvino {

// One node must read the old content, and only to change some of it.
bool is_cache_write(const Graph& part, const oy_variable& output) {
  if (output.updates == nullptr || output.updates->use_count != 1) return false;
  const Node node = output.producer;
  return (base_of(node) == "index_copy" || base_of(node) == "index_put") &&
         part.variable_of(node.arguments()[0]) == output.updates;
}

int64_t scattered_dimension(const Node& node) {
  if (const oy_value* dim = node.find("dim")) {
    return dim->as_int < 0 ? dim->as_int + result_of(node).dim() : dim->as_int;
  }
  const std::span indices(node.find("indices")->as_list, node.find("indices")->count);
  return std::ranges::find(indices, OY_TAG_TENSOR, &oy_value::tag) - indices.begin();
}

void undo_write(RuntimeRef runtime, const Tensor& cache, int64_t dim, const ov::Tensor& indices,
                const ov::Tensor& old_slices) {
  const auto copy_of = [&](const ov::Tensor& given, const std::vector<int64_t>& sizes,
                           DType dtype) {
    Tensor copy = runtime.empty(sizes, dtype);
    if (copy.numel() > 0) std::memcpy(copy.data(), given.data(), given.get_byte_size());
    return copy;
  };
  std::vector<int64_t> sizes(cache.sizes().begin(), cache.sizes().end());
  sizes[dim] = static_cast<int64_t>(indices.get_size());
  runtime.op("aten::index_copy_")(cache, dim, copy_of(indices, {sizes[dim]}, DType::Int64),
                                  copy_of(old_slices, sizes, cache.dtype()));
}

}  // namespace opyard::openvino
