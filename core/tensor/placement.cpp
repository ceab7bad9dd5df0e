#include "core/tensor/placement.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace opyard::core {
namespace {

constexpr size_t kAlignment = 64;

size_t padded(const PlannedBlock& block) { return (block.bytes + kAlignment - 1) & -kAlignment; }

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

}  // namespace

// The largest go first, since small ones fill the gaps that those leave.
size_t place_blocks(std::span<PlannedBlock* const> blocks) {
  std::vector<std::vector<size_t>> neighbours(blocks.size());
  std::vector<size_t> alive;
  std::vector<size_t> sharing;
  std::vector<size_t> apart;
  for (size_t i = 0; i < blocks.size(); ++i) {
    std::erase_if(alive, [&](size_t other) { return blocks[other]->died <= blocks[i]->born; });
    (alive.size() < kMaxLiveBlocks ? sharing : apart).push_back(i);
    if (alive.size() == kMaxLiveBlocks) continue;
    for (const size_t other : alive) neighbours[other].push_back(i);
    neighbours[i] = alive;
    alive.push_back(i);
  }

  std::ranges::stable_sort(sharing, std::greater(), [&](size_t i) { return blocks[i]->bytes; });
  std::vector<bool> is_placed(blocks.size());
  std::vector<std::pair<size_t, size_t>> taken;
  size_t total = 0;
  for (const size_t i : sharing) {
    taken.clear();
    for (const size_t other : neighbours[i]) {
      const PlannedBlock& block = *blocks[other];
      if (is_placed[other]) taken.emplace_back(block.offset, block.offset + padded(block));
    }
    blocks[i]->offset = best_gap(taken, padded(*blocks[i]));
    is_placed[i] = true;
    total = std::max(total, blocks[i]->offset + padded(*blocks[i]));
  }
  for (const size_t i : apart) blocks[i]->offset = std::exchange(total, total + padded(*blocks[i]));
  return total;
}

}  // namespace opyard::core
