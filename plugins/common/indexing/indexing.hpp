// Operators that read or write the elements that index tensors name. They all reduce to one of two
// plans. These rules take symbols and plain sizes alike, so they are compiled once.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "common/output.hpp"

namespace opyard::common::rules {

using Indices = std::vector<std::optional<Tensor>>;

// An int32 or int64 tensor whose values are places along one dimension of the indexed tensor.
struct Lookup {
  Tensor index;
  Dims<SymInt> strides;  // of `index`, along each dimension of the walk
  size_t dim;
};

// Names one element of the indexed tensor for each place in a walk over `sizes`. The backend checks
// the indices. An indexed tensor without dimensions counts as having one, of size 1.
struct Places {
  static constexpr int kNone = -1;

  Dims<SymInt> sizes;
  Dims<int> follows;  // for each dimension of the walk, that of the indexed tensor, or kNone
  std::vector<Lookup> lookups;
  bool wraps = false;  // whether a negative index counts from the end
};

// The result has the walk's shape, and holds the named elements of `self`.
struct Gather {
  const Tensor* self;
  Places places;
  Dims<SymInt> strides;  // empty for contiguous

  Output<SymInt> output() const { return {self->dtype(), places.sizes, strides}; }
};

enum class Combine { Replace, Add, Multiply, Min, Max, Mean };

// The result is a copy of `self`, whose named elements are combined with those of `source`.
struct Scatter {
  const Tensor* self;
  Places places;
  Tensor source;                // to be converted to the dtype of `self`
  Dims<SymInt> source_strides;  // along each dimension of the walk
  Combine combine = Combine::Replace;
  bool includes_self = true;
  Scalar alpha = 1;      // scales what is added
  Dims<SymInt> strides;  // empty for contiguous

  Output<SymInt> output() const {
    return {self->dtype(), Dims<SymInt>(self->sym_sizes()), strides};
  }
};

void check_dtype(const char* name, const Tensor& tensor, DType wanted);
void check_index_dtype(const char* name, const Tensor& index);
void check_index_vector(const char* name, const Tensor& index);

// A walk over `sizes` that follows the dimensions of the same number.
Places walk_over(SymIntList sizes);
// Lets a vector of indices stand for dimension `dim` of such a walk.
void look_up_along(Places& places, size_t dim, const Tensor& index);

Gather embedding(const Tensor& weight, const Tensor& indices, SymInt padding_idx,
                 bool scale_grad_by_freq, bool sparse);
Gather index_select(const Tensor& self, int64_t dim, const Tensor& index);
Gather gather(const Tensor& self, int64_t dim, const Tensor& index, bool sparse_grad);

Scatter index_add(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                  const Scalar& alpha);
Scatter index_copy(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source);
Scatter scatter(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src);
Scatter scatter_value(const Tensor& self, int64_t dim, const Tensor& index, const Scalar& value);
Scatter scatter_add(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src);
Scatter scatter_reduce(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src,
                       std::string_view reduce, bool include_self);

template <class Registrar>
void plan_indexing(const Registrar& kernels) {
  kernels.planned("embedding", embedding);
  kernels.planned("index_select", index_select);
  kernels.planned("gather", gather);
  kernels.planned("index_add", index_add);
  kernels.planned("index_copy", index_copy);
  kernels.planned("scatter.src", scatter);
  kernels.planned("scatter.value", scatter_value);
  kernels.planned("scatter_add", scatter_add);
  kernels.planned("scatter_reduce.two", scatter_reduce);
}

// The backend's nonzero, which turns a mask among the indices into index tensors.
using Nonzero = std::function<Tensor(const Tensor& mask)>;

Gather index(const Tensor& self, const Indices& indices, const Nonzero& nonzero);
// Without data `nonzero` is empty, and `values` is taken to fit whatever the masks select.
Scatter index_put(const Tensor& self, const Indices& indices, const Tensor& values, bool accumulate,
                  const Nonzero& nonzero);

}  // namespace opyard::common::rules
