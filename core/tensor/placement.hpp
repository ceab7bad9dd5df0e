// Packs blocks of memory whose lifetimes are known into one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace opyard::core {

// No more blocks than this share memory with others at one time, so that planning stays linear.
inline constexpr size_t kMaxLiveBlocks = 512;

struct PlannedBlock {
  size_t bytes = 0;
  uint64_t born = 0;
  uint64_t died = 0;  // the first moment at which another may have its memory
  size_t offset = 0;
};

// Sets the offsets, each a multiple of 64, and gives the bytes that all need together. The blocks
// come in the order of their births.
size_t place_blocks(std::span<PlannedBlock* const> blocks);

}  // namespace opyard::core
