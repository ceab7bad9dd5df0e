#include "cuda/indexing/addressing.hpp"

#include <bit>

namespace opyard::cuda {
namespace {

using common::rules::Places;

// The bits of a tensor's address, and of its strides in bytes other than the one along its rows.
// The lowest that is set gives the alignment that all rows have.
uint64_t address_bits(const Tensor& tensor, IntList sizes, IntList strides) {
  auto bits = reinterpret_cast<uintptr_t>(tensor.data());
  bool has_met_rows = false;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] == 1 || (strides[dim] == 1 && !std::exchange(has_met_rows, true))) continue;
    bits |= strides[dim] * element_size(tensor.dtype());
  }
  return bits;
}

}  // namespace

Ints plain(SymIntList values, size_t count) {
  Ints ints;
  for (const SymInt value : values.first(count)) ints.push_back(value.value());
  return ints;
}

Tensor operand_beside(const Queue& queue, const Tensor& tensor, DType dtype, const Tensor& beside) {
  if (!is_on_cpu(tensor)) {
    return tensor.dtype() == dtype ? tensor : contiguous_copy(queue, tensor, dtype);
  }
  Tensor number = beside.new_empty({}, dtype);
  fill_elements(queue, number, number_at(tensor.data(), tensor.dtype()));
  return number;
}

Addressing::Addressing(const Queue& queue, const Places& places, const Tensor& indexed,
                       const kernels::Report& report)
    : indexed_(indexed) {
  for (const common::rules::Lookup& each : places.lookups) {
    const Tensor index = operand_beside(queue, each.index, each.index.dtype(), indexed);
    const auto dim = static_cast<int64_t>(each.dim);
    indices_.push_back({index,
                        plain(each.strides, places.sizes.size()),
                        {.indices = array_of(index),
                         .dim = dim,
                         .size = indexed.dim() == 0 ? 1 : indexed.size(dim),
                         .stride = indexed.dim() == 0 ? 0 : indexed.stride(dim),
                         .wraps = places.wraps,
                         .report = report}});
  }
  for (size_t dim = 0; dim < places.sizes.size(); ++dim) {
    const int follows = places.follows[dim];
    const auto changes = [&](const Index& index) { return index.strides[dim] != 0; };
    const bool is_key = follows == Places::kNone || std::ranges::any_of(indices_, changes);
    Axes& with = is_key ? keys_ : slice_;
    with.sizes.push_back(places.sizes[dim].value());
    with.strides.push_back(follows == Places::kNone ? 0 : indexed.stride(follows));
    Axes& without = is_key ? slice_ : keys_;
    without.sizes.push_back(1);
    without.strides.push_back(0);
  }
  if (indices_.size() > 1) resolve(queue);
}

const Tensor& Addressing::resolve(const Queue& queue) {
  if (lookup().report.record == nullptr) return indices_.front().tensor;
  const Tensor offsets = indexed_.new_empty(keys_.sizes.span(), DType::Int64);
  for (const Index& index : indices_) {
    kernels::resolve(
        queue,
        {.offsets = static_cast<int64_t*>(offsets.data()),
         .lookup = index.lookup,
         .is_first = &index == indices_.data(),
         .walk = {keys_.sizes, {offsets.strides(), index.strides.span(), keys_.strides.span()}}});
  }
  Ints strides(offsets.strides());
  for (size_t dim = 0; dim < strides.size(); ++dim) {
    keys_.strides[dim] = 0;
    if (keys_.sizes[dim] == 1) strides[dim] = 0;
  }
  indices_ = {{offsets, strides, {.indices = array_of(offsets), .size = INT64_MAX, .stride = 1}}};
  return indices_.front().tensor;
}

int Addressing::pack(const Tensor& other, Ints& other_strides) {
  constexpr uint64_t kMostBytes = 16;
  const auto element_bytes = static_cast<int>(element_size(indexed_.dtype()));
  for (size_t dim = 0; dim < slice_.sizes.size(); ++dim) {
    if (slice_.sizes[dim] == 1 || slice_.strides[dim] != 1 || other_strides[dim] != 1) continue;
    const uint64_t bits = kMostBytes | static_cast<uint64_t>(slice_.sizes[dim] * element_bytes) |
                          address_bits(indexed_, indexed_.sizes(), indexed_.strides()) |
                          address_bits(other, whole().sizes.span(), other_strides.span());
    const int lanes = std::max(1, (1 << std::countr_zero(bits)) / element_bytes);
    slice_.sizes[dim] /= lanes;
    slice_.strides[dim] = other_strides[dim] = lanes;
    return lanes * element_bytes;
  }
  return element_bytes;
}

Axes Addressing::whole() const {
  Axes axes = keys_;
  for (size_t dim = 0; dim < axes.sizes.size(); ++dim) {
    axes.sizes[dim] *= slice_.sizes[dim];
    axes.strides[dim] += slice_.strides[dim];
  }
  return axes;
}

}  // namespace opyard::cuda
