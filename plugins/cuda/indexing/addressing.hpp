// How the kernels that gather and scatter find the elements that a plan's indices name.
#pragma once

#include "common/indexing/indexing.hpp"
#include "cuda/cuda.hpp"
#include "cuda/kernels/indexing.hpp"

namespace opyard::cuda {

using Ints = common::Dims<int64_t>;

// The first `count`.
Ints plain(SymIntList values, size_t count);

// The tensor as one of that dtype on the device of `beside`. One on the CPU has one element.
Tensor operand_beside(const Queue& queue, const Tensor& tensor, DType dtype, const Tensor& beside);

// Some dimensions of a walk. The others have size 1 and stride 0.
struct Axes {
  Ints sizes;
  Ints strides;  // in the indexed tensor
};

// The places of a walk in the indexed tensor, as *keys* with a *slice* from each on. The slice has
// the dimensions along which no index changes. Several index tensors are resolved into one at once.
class Addressing {
 public:
  Addressing(const Queue& queue, const common::rules::Places& places, const Tensor& indexed,
             const kernels::Report& report);

  // Checks the indices now, and puts a contiguous tensor with each key's offset in their place.
  const Tensor& resolve(const Queue& queue);

  // Lets each place of the slice stand for up to 16 bytes, where the elements are neighbours and
  // aligned both in the indexed tensor and in `other`, whose strides along the walk change to
  // match. Gives the bytes.
  int pack(const Tensor& other, Ints& other_strides);

  const Axes& keys() const { return keys_; }
  const Axes& slice() const { return slice_; }
  Axes whole() const;

  const kernels::Lookup& lookup() const { return indices_.front().lookup; }
  IntList index_strides() const { return indices_.front().strides.span(); }

 private:
  struct Index {
    Tensor tensor;
    Ints strides;  // along the walk
    kernels::Lookup lookup;
  };

  const Tensor& indexed_;
  Axes keys_;
  Axes slice_;
  std::vector<Index> indices_;
};

}  // namespace opyard::cuda
