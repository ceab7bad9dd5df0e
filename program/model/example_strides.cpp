#include "program/model/example_strides.hpp"

#include <algorithm>

#include "core/support/fail.hpp"
#include "program/model/tensors.hpp"

namespace opyard::core::graph {
namespace {

// Those that step through memory, innermost first.
std::vector<size_t> stepping_dims(IntList sizes, IntList strides) {
  std::vector<size_t> dims;
  dims.reserve(sizes.size());
  for (size_t dim = sizes.size(); dim-- > 0;) {
    if (sizes[dim] <= 1 || strides[dim] == 0) continue;
    const auto stride_of = [&](size_t each) { return strides[each]; };
    dims.insert(std::ranges::upper_bound(dims, strides[dim], {}, stride_of), dim);
  }
  return dims;
}

Extent extended(const Extent& inner, IntList sizes, IntList strides, size_t dim) {
  Extent outer;
  if (strides[dim] < 0 ||
      __builtin_mul_overflow(strides[dim], std::max<int64_t>(sizes[dim], 1), &outer.dense) ||
      __builtin_add_overflow(inner.reach, outer.dense - strides[dim], &outer.reach)) {
    fail(OY_INVALID_ARGUMENT, "a tensor of shape {} is too large.", to_string(sizes));
  }
  return outer;
}

}  // namespace

std::vector<int64_t> strides_like(const Example& example, IntList sizes,
                                  const std::function<int64_t(const Gap&)>& choose) {
  if (example.strides.size() != sizes.size()) return strides_in_order(example.dim_order(), sizes);
  std::vector<int64_t> strides = example.strides;
  // A dimension of size 1 goes with the largest stride or extent that does not exceed its own.
  const auto carry_over = [&](int64_t before, int64_t now) {
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      if (example.sizes[dim] > 1 || example.strides[dim] < before) continue;
      strides[dim] = example.strides[dim] == before ? now : std::max(example.strides[dim], now);
    }
  };
  Gap gap{};
  for (const size_t dim : stepping_dims(example.sizes, example.strides)) {
    gap.dim = dim;
    strides[dim] = example.strides[dim] == gap.in_example.dense ? gap.in_run.dense : choose(gap);
    gap.in_example = extended(gap.in_example, example.sizes, example.strides, dim);
    gap.in_run = extended(gap.in_run, sizes, strides, dim);
    carry_over(example.strides[dim], strides[dim]);
    carry_over(gap.in_example.dense, gap.in_run.dense);
  }
  return strides;
}

std::vector<int64_t> dense_strides_like(const Example& example, IntList sizes) {
  std::vector<int64_t> strides =
      strides_like(example, sizes, [](const Gap& gap) { return gap.in_run.dense; });
  if (may_overlap_itself(sizes, strides)) return strides_in_order(example.dim_order(), sizes);
  return strides;
}

bool is_dense(const Example& example) {
  if (example.strides.size() != example.sizes.size()) return false;
  Extent inner;
  for (const size_t dim : stepping_dims(example.sizes, example.strides)) {
    if (example.strides[dim] != inner.dense) return false;
    inner = extended(inner, example.sizes, example.strides, dim);
  }
  return !may_overlap_itself(example.sizes, example.strides);
}

bool is_row_major(const Example& example) {
  return is_dense(example) &&
         std::ranges::is_sorted(stepping_dims(example.sizes, example.strides), std::greater());
}

Tensor with_strides(const Tensor& tensor, IntList strides) {
  if (std::ranges::equal(tensor.strides(), strides)) return tensor;
  return tensor.as_strided(tensor.sizes(), strides, tensor.storage_offset());
}

Tensor laid_out_like(const Example& example, const Tensor& tensor, const Operator& copy) {
  const std::vector<int64_t> strides = dense_strides_like(example, tensor.sizes());
  if (has_strides(tensor, strides) && tensor.storage_offset() == 0) {
    return with_strides(tensor, strides);
  }
  return copy(tensor.new_empty(tensor.sizes(), tensor.dtype(), IntList(strides)), tensor);
}

}  // namespace opyard::core::graph
