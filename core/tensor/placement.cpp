#include "core/tensor/placement.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace opyard::core {
namespace {

using PlannedBlocks = std::span<PlannedBlock* const>;

// Which blocks are alive at the same time, by their indices.
struct Conflicts {
  explicit Conflicts(PlannedBlocks blocks) : neighbours(blocks.size()) {
    std::vector<size_t> alive;
    for (size_t i = 0; i < blocks.size(); ++i) {
      std::erase_if(alive, [&](size_t other) { return blocks[other]->died <= blocks[i]->born; });
      (alive.size() < kMaxLiveBlocks ? sharing : apart).push_back(i);
      if (alive.size() == kMaxLiveBlocks) continue;
      for (const size_t other : alive) neighbours[other].push_back(i);
      neighbours[i] = alive;
      alive.push_back(i);
    }
    std::ranges::stable_sort(sharing, std::greater(), [&](size_t i) { return blocks[i]->bytes; });
  }

  std::vector<std::vector<size_t>> neighbours;
  std::vector<size_t> sharing;  // the largest first, since small ones fill the gaps that they leave
  std::vector<size_t> apart;
};

size_t padded(const PlannedBlock& block, size_t alignment) {
  return (block.bytes + alignment - 1) & -alignment;
}

// The start of the tightest gap that is wide enough, or else the end of the last range.
size_t best_gap(std::vector<std::pair<size_t, size_t>>& taken, size_t bytes) {
  std::ranges::sort(taken);
  size_t end = 0;
  std::pair<size_t, size_t> best = {SIZE_MAX, 0};
  for (const auto& [first, last] : taken) {
    if (first >= end + bytes) best = std::min(best, {first - end, end});
    end = std::max(end, last);
  }
  return best.first != SIZE_MAX ? best.second : end;
}

size_t place_in_one(PlannedBlocks blocks, size_t alignment) {
  const Conflicts conflicts(blocks);
  const auto end_of = [&](size_t i) { return blocks[i]->offset + padded(*blocks[i], alignment); };
  std::vector<bool> is_placed(blocks.size());
  std::vector<std::pair<size_t, size_t>> taken;
  size_t total = 0;
  for (const size_t i : conflicts.sharing) {
    taken.clear();
    for (const size_t other : conflicts.neighbours[i]) {
      if (is_placed[other]) taken.emplace_back(blocks[other]->offset, end_of(other));
    }
    blocks[i]->offset = best_gap(taken, padded(*blocks[i], alignment));
    is_placed[i] = true;
    total = std::max(total, end_of(i));
  }
  for (const size_t i : conflicts.apart) {
    blocks[i]->offset = total;
    total = end_of(i);
  }
  return total;
}

// Each gets the smallest shared block that is free for all its life. None is too small, because
// the larger have come first.
std::vector<size_t> place_in_turns(PlannedBlocks blocks, size_t alignment) {
  const Conflicts conflicts(blocks);
  std::vector<size_t> sizes;
  std::vector<size_t> offsets;
  const auto put = [&](PlannedBlock& block, size_t shared) {
    if (shared == sizes.size()) {
      offsets.push_back(sizes.empty() ? 0 : offsets.back() + sizes.back());
      sizes.push_back(padded(block, alignment));
    }
    block.shared_block = shared;
    block.offset = offsets[shared];
  };
  std::vector<bool> is_placed(blocks.size());
  std::vector<bool> is_taken;
  for (const size_t i : conflicts.sharing) {
    is_taken.assign(sizes.size(), false);
    for (const size_t other : conflicts.neighbours[i]) {
      if (is_placed[other]) is_taken[blocks[other]->shared_block] = true;
    }
    size_t free = sizes.size();
    while (free > 0 && is_taken[free - 1]) --free;
    put(*blocks[i], free > 0 ? free - 1 : sizes.size());
    is_placed[i] = true;
  }
  for (const size_t i : conflicts.apart) put(*blocks[i], sizes.size());
  return sizes;
}

}  // namespace

std::vector<size_t> place_blocks(std::span<PlannedBlock* const> blocks, const Packing& packing) {
  if (blocks.empty()) return {};
  if (!packing.splits_blocks) return place_in_turns(blocks, packing.alignment);
  return {place_in_one(blocks, packing.alignment)};
}

}  // namespace opyard::core
