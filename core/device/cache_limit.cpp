#include "core/device/cache_limit.hpp"

#include <algorithm>
#include <bit>

#include "core/device/pieces.hpp"

namespace opyard::core {
namespace {

constexpr size_t kSmallestClass = 512;
constexpr size_t kLeastSlack = size_t{64} << 20;
constexpr size_t kPeaksToCeiling = 4;

size_t class_number(size_t bytes) {
  const size_t rounded = size_class(bytes);
  const size_t width = std::bit_width(rounded);
  return (width * 8) + ((rounded >> (width - 4)) & 7U);
}

// The oldest, as many as make up `excess`, but for those that turn out not to be needed for that.
std::vector<const DriverBlock*> oldest_of(std::span<const DriverBlock* const> idle, size_t excess) {
  size_t count = 0;
  size_t bytes = 0;
  while (count < idle.size() && bytes < excess) bytes += idle[count++]->bytes;
  std::vector<const DriverBlock*> chosen;
  while (count-- > 0) {
    if (bytes - idle[count]->bytes >= excess) {
      bytes -= idle[count]->bytes;
    } else {
      chosen.push_back(idle[count]);
    }
  }
  return chosen;
}

// The largest that a new block can stand in for. So a tensor that grows a second time leaves no
// trail of blocks either.
std::vector<const DriverBlock*> outgrown_by(std::span<const DriverBlock* const> idle, size_t wanted,
                                            int stream) {
  const DriverBlock* largest = nullptr;
  for (const DriverBlock* block : idle) {
    if (block->stream != stream || block->bytes >= wanted || block->bytes < wanted / 4) continue;
    if (largest == nullptr || block->bytes > largest->bytes) largest = block;
  }
  if (largest == nullptr) return {};
  return {largest};
}

}  // namespace

size_t size_class(size_t bytes) {
  const size_t step = std::max(std::bit_floor(bytes) / 8, kSmallestClass);
  return (bytes + step - 1) & ~(step - 1);
}

size_t CacheLimit::excess(size_t held, size_t wanted) const {
  const size_t peak = std::max(all_.peak, all_.live + wanted);
  const size_t limit = peak + std::max(peak / 16, kLeastSlack);
  return held + wanted > limit ? held + wanted - limit : 0;
}

size_t CacheLimit::ceiling(size_t wanted) const {
  size_t peaks = 0;
  for (const Demand& demand : by_stream_) peaks += demand.peak;
  return (kPeaksToCeiling * std::max(peaks, all_.live + wanted)) + kLeastSlack;
}

bool CacheLimit::has_given_back(size_t bytes) const { return given_back_[class_number(bytes)]; }

std::vector<const DriverBlock*> CacheLimit::choose_to_give_back(
    std::span<const DriverBlock* const> idle, size_t held, size_t wanted, int stream,
    bool keeps_growing) {
  const bool may_pass =
      !keeps_growing && has_given_back(wanted) && held + wanted <= ceiling(wanted);
  std::vector<const DriverBlock*> chosen =
      may_pass ? outgrown_by(idle, wanted, stream) : oldest_of(idle, excess(held, wanted));
  for (const DriverBlock* block : chosen) given_back_.set(class_number(block->bytes));
  return chosen;
}

void CacheLimit::forget() {
  all_.peak = all_.live;
  for (Demand& demand : by_stream_) demand.peak = demand.live;
  given_back_.reset();
}

}  // namespace opyard::core
