// Packs blocks of memory whose lifetimes are known into one, or into a few.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace opyard::core {

// No more blocks than this share memory with others at one time, so that planning stays linear.
inline constexpr size_t kMaxLiveBlocks = 512;

// What a device's memory allows.
struct Packing {
  size_t least_bytes;  // smaller tensors are not planned
  size_t alignment;    // of offsets
  bool splits_blocks;  // else each tensor begins a block, since it cannot begin inside a handle

  bool operator==(const Packing&) const = default;
};

// The data of a smaller tensor lies beside its header.
inline constexpr Packing kCpuPacking{.least_bytes = 64, .alignment = 64, .splits_blocks = true};

struct PlannedBlock {
  size_t bytes = 0;
  uint64_t born = 0;
  uint64_t died = 0;  // the first moment at which another may have its memory
  size_t offset = 0;  // as if the shared blocks lay end to end
  size_t shared_block = 0;
};

// Sets their places, and gives the size of each block that they share: at most one, if blocks can
// be split. They come in the order of their births.
std::vector<size_t> place_blocks(std::span<PlannedBlock* const> blocks, const Packing& packing);

}  // namespace opyard::core
