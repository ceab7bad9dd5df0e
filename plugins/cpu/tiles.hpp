// Walking strided tensors in small two-dimensional tiles. A tile that is not already contiguous
// and of the right dtype is converted into a buffer in the first-level cache, so the loops in
// simd/ are needed for only one layout and one dtype per operand.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "common/dims.hpp"
#include "cpu/block.hpp"
#include "cpu/simd/loops.hpp"
#include "cpu/threads.hpp"

namespace opyard::cpu {

inline constexpr size_t kMaxOperands = 4;

// The extent must fit in a TileBuffer in either dtype.
void convert_block(const Loops& loops, const Block& to, const Block& from, Extent extent);

// One dimension of several operands. Strides are in bytes.
struct Axis {
  int64_t size;
  std::array<int64_t, kMaxOperands> strides;
};

using Axes = common::Dims<Axis>;

// Drops axes of size 1, sorts the rest by the strides of one operand, and joins those that are
// evenly spaced in all operands. Leaves at least `least` axes, of size 1 if need be.
void simplify(Axes& axes, size_t by_operand, size_t least);

// The byte offsets of the `index`th place along `axes`, of which the first varies fastest.
std::array<int64_t, kMaxOperands> offsets_at(std::span<const Axis> axes, int64_t index);

int64_t place_count(std::span<const Axis> axes);

// A tensor, or any other strided memory.
struct Operand {
  void* data;
  DType dtype;
  IntList sizes;
  IntList strides;
};

template <class T>
Operand operand_of(const T& tensor) {
  return {tensor.data(), tensor.dtype(), tensor.sizes(), tensor.strides()};
}

// The tiles of an output, which is the first operand and not empty, and of inputs that broadcast
// to it. Each fits in a TileBuffer, in the operands' dtypes and in `working_dtype`.
class Tiling {
 public:
  struct Tile {
    Extent extent;
    std::array<Block, kMaxOperands> blocks;
  };

  Tiling(std::span<const Operand> operands, DType working_dtype);

  // Calls `work(begin, end)` on ranges of tiles, in parallel.
  template <class Work>
  void split(const Threads& threads, const Work& work) const {
    threads.split(place_count(grid_), divide_up(kGrain, full_.count()), work);
  }

  Tile tile(int64_t index) const;

 private:
  size_t operand_count_;
  Extent whole_;
  Extent full_;  // of all tiles but those at the edges
  Axes grid_;    // from tile to tile
  std::array<Block, kMaxOperands> origins_;
};

// Broadcasts and converts. The strides of `from` may be negative.
void copy_tiles(const Threads& threads, const Loops& loops, const Operand& to, const Operand& from);

}  // namespace opyard::cpu
