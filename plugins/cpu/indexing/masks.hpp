// Indexing by one mask of the tensor's own shape, which needs no index for each selected element.
#pragma once

#include "common/indexing/indexing.hpp"
#include "cpu/cpu.hpp"

namespace opyard::cpu {

// Whether `indices` is one such mask, and both it and `self` are contiguous and have elements.
bool is_whole_mask(const Tensor& self, const common::rules::Indices& indices);

Tensor select_by_mask(const Context& context, const Tensor& self, const Tensor& mask);

// `element` has one element, of the dtype of `out`.
void fill_by_mask(const Context& context, const Tensor& out, const Tensor& mask,
                  const Tensor& element);

}  // namespace opyard::cpu
