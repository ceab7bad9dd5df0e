#include "aten/decompositions/results.hpp"

#include "common/strides.hpp"

namespace opyard::aten::decomposed {

DimList plain(SymIntList sizes) {
  DimList numbers;
  for (const SymInt size : sizes) numbers.push_back(size.value());
  return numbers;
}

Wanted::Wanted(const common::Output<int64_t>& output)
    : dtype(output.dtype),
      sizes(output.sizes),
      strides(output.strides.empty() ? common::contiguous_strides(sizes.span()) : output.strides) {}

Wanted::Wanted(const common::Output<SymInt>& output)
    : Wanted(common::Output<int64_t>{output.dtype, plain(output.sizes), plain(output.strides)}) {}

Tensor Wanted::empty_beside(const Tensor& neighbour) const {
  return neighbour.new_empty(sizes, dtype, strides);
}

Tensor as_result(const Ops& ops, const Tensor& fresh, const Wanted& wanted) {
  bool fits = fresh.dtype() == wanted.dtype && common::same(fresh.sizes(), wanted.sizes) &&
              fresh.storage_offset() == 0;
  if (fits && common::same(fresh.strides(), wanted.strides)) return fresh;
  for (size_t dim = 0; fits && dim < wanted.sizes.size(); ++dim) {
    fits = wanted.sizes[dim] == 1 || fresh.strides()[dim] == wanted.strides[dim];
  }
  return fits ? fresh.as_strided(wanted.sizes, wanted.strides, 0)
              : copied_to_result(ops, fresh, wanted);
}

Tensor copied_to_result(const Ops& ops, const Tensor& tensor, const Wanted& wanted) {
  Tensor result = wanted.empty_beside(tensor);
  if (result.numel() > 0) ops.copy(result, tensor);
  return result;
}

}  // namespace opyard::aten::decomposed
