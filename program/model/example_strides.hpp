// The export records a tensor's strides at the sizes of its example. These functions carry them
// over to the sizes of a run. They keep those of dimensions of size 1 too, since PyTorch's rules
// for memory formats read them.
#pragma once

#include <functional>
#include <opyard/cxx/operator.hpp>
#include <opyard/cxx/tensor.hpp>
#include <vector>

#include "core/ir/graph.hpp"
#include "core/tensor/geometry.hpp"

namespace opyard::core::graph {

// What the dimensions inside some dimension take up, in elements.
struct Extent {
  int64_t dense = 1;  // the stride that would follow them without a gap
  int64_t reach = 1;  // the least stride that does not overlap them
};

// A dimension whose stride in the example does not follow from those inside it.
struct Gap {
  size_t dim;
  Extent in_example;
  Extent in_run;
};

// `choose` gives the stride at each gap. A stride of 0 stays. Throws if the strides overflow.
std::vector<int64_t> strides_like(const Example& example, IntList sizes,
                                  const std::function<int64_t(const Gap&)>& choose);

// The same without gaps, and without elements that lie in one place.
std::vector<int64_t> dense_strides_like(const Example& example, IntList sizes);

// Whether its elements fill one block of memory, and in which order. False for unknown strides.
bool is_dense(const Example& example);
bool is_row_major(const Example& example);
// Dense, and at the start of its storage, as a new tensor is.
inline bool looks_new(const Example& example) {
  return example.storage_offset == 0 && is_dense(example);
}

// For strides that differ from the tensor's at most where a size is 1: a view, or the tensor.
Tensor with_strides(const Tensor& tensor, IntList strides);

// The tensor's elements at the start of a storage, with dense_strides_like(). It copies only if
// they lie otherwise.
Tensor laid_out_like(const Example& example, const Tensor& tensor, const Operator& copy);

}  // namespace opyard::core::graph
