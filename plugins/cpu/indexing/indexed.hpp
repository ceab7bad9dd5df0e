// Reading and writing the elements that index tensors name, for every operator that does.
#pragma once

#include <functional>

#include "common/indexing/indexing.hpp"
#include "cpu/cpu.hpp"
#include "cpu/tiles.hpp"

namespace opyard::cpu {

// One line of a walk. Its ith element pairs `plain + i * plain_stride` with `indexed_at(i)`.
struct IndexedRow {
  int64_t count;
  std::byte* plain;
  std::byte* indexed;
  const int64_t* offsets;  // in bytes, as the first two strides are
  int64_t plain_stride;
  int64_t indexed_stride;
  int64_t offset_stride;

  std::byte* plain_at(int64_t i) const { return plain + i * plain_stride; }
  std::byte* indexed_at(int64_t i) const {
    return indexed + i * indexed_stride + offsets[i * offset_stride];
  }
};

using RowLoop = std::function<void(const IndexedRow&)>;

// The places of a walk in one tensor. Every index is checked before write() writes anything.
class IndexedWalk {
 public:
  // The walk is not empty. Both arguments must outlive this.
  IndexedWalk(const Context& context, const common::rules::Places& places, const Tensor& indexed);

  // In any order. `plain` has the walk's shape.
  void read(const Tensor& plain, const RowLoop& loop) const;
  // Where several places name one element, one thread visits them, in row-major order. `plain`
  // broadcasts to the walk's shape. `target` has the layout and element size of the indexed tensor.
  void write(const Tensor& target, const Tensor& plain, const RowLoop& loop) const;

 private:
  // A box of the walk. It spans all of the dimensions along which no index changes.
  struct Slab {
    common::Dims<int64_t> first;
    common::Dims<int64_t> sizes;
  };

  // In row-major order.
  void for_each_slab(const std::function<void(const Slab&)>& visit) const;
  void find_offsets(const Slab& slab) const;
  void run_slab(const Slab& slab, const Tensor& indexed, const Tensor& plain, bool writes,
                const RowLoop& loop) const;
  void run(const Tensor& indexed, const Tensor& plain, bool writes, const RowLoop& loop) const;

  const Context& context_;
  const common::rules::Places& places_;
  const Tensor& indexed_;
  common::DimSet varying_;   // the dimensions along which some index changes
  Tensor offsets_;           // of one slab, with size 1 in the other dimensions
  bool is_one_slab_ = true;  // whose offsets are then found only once
};

// Loops that move elements of that dtype's size, out of the indexed tensor and into it.
RowLoop picking_loop(DType dtype);
RowLoop placing_loop(DType dtype);

void compute(const Context& context, const common::rules::Gather& plan, const Tensor& out);

}  // namespace opyard::cpu
