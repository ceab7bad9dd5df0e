// Giving what a decomposition has computed the dtype and strides that the operator's rule asks for.
#pragma once

#include "aten/ops.hpp"
#include "common/output.hpp"

namespace opyard::aten::decomposed {

// Decompositions get no symbolic tensors.
DimList plain(SymIntList sizes);

// A rule's Output, with plain sizes and with its strides spelled out.
struct Wanted {
  Wanted(const common::Output<int64_t>& output);
  Wanted(const common::Output<SymInt>& output);

  Tensor empty_beside(const Tensor& neighbour) const;

  DType dtype;
  DimList sizes;
  DimList strides;
};

// For a tensor that no argument shares. It needs copy_ only to cast, broadcast or reorder.
Tensor as_result(const Ops& ops, const Tensor& fresh, const Wanted& wanted);

// For any tensor.
Tensor copied_to_result(const Ops& ops, const Tensor& tensor, const Wanted& wanted);

}  // namespace opyard::aten::decomposed
