// The GPUs' memory. No processor can map its addresses, so the host faults if it uses one.
#pragma once

#include <memory>
#include <vector>

#include "tests/plugins/cuda/stand_in/ptx/races.hpp"

namespace opyard::ptx {

// What fresh memory is full of: NaN in every floating-point type, and -1 as an index.
inline constexpr std::byte kPoison{0xFF};

class Allocation {
 public:
  Allocation(size_t bytes, int device) : bytes_(bytes), device_(device) {}

  size_t bytes() const { return bytes_; }
  int device() const { return device_; }
  Shadow& shadow() { return shadow_; }

  // Parts that nobody asks for take none of the host's memory.
  std::byte* data(size_t offset, size_t bytes) {
    const size_t chunk = offset / kChunkBytes;
    if (chunk >= is_ready_.size() || !is_ready_[chunk] ||
        offset % kChunkBytes + bytes > kChunkBytes) {
      poison_fresh_chunks(offset, bytes);
    }
    return data_.get() + offset;
  }

 private:
  static constexpr size_t kChunkBytes = size_t{1} << 16U;

  void poison_fresh_chunks(size_t offset, size_t bytes);

  size_t bytes_;
  int device_;
  std::unique_ptr<std::byte[]> data_;
  std::vector<bool> is_ready_;
  Shadow shadow_;
};

// An address holds the number of its allocation, which is never used again, and an offset.
class GlobalMemory {
 public:
  uint64_t allocate(size_t bytes, int device) {
    allocations_.push_back(std::make_unique<Allocation>(bytes, device));
    return kFirstAddress + ((allocations_.size() - 1) << kOffsetBits);
  }
  void free(uint64_t address) { allocations_.at(number_of(address)).reset(); }

  static size_t offset_of(uint64_t address) { return address % (uint64_t{1} << kOffsetBits); }

  // Null unless all of these bytes lie in one live allocation.
  Allocation* find(uint64_t address, size_t bytes) const {
    if (number_of(address) >= allocations_.size()) return nullptr;
    Allocation* found = allocations_[number_of(address)].get();
    const bool fits =
        found != nullptr && bytes <= found->bytes() && offset_of(address) <= found->bytes() - bytes;
    return fits ? found : nullptr;
  }

  // The allocations' shadows hold its times.
  Timeline& timeline() { return timeline_; }

 private:
  static constexpr uint64_t kFirstAddress = uint64_t{1} << 62U;
  static constexpr unsigned kOffsetBits = 38;

  static size_t number_of(uint64_t address) { return (address - kFirstAddress) >> kOffsetBits; }

  std::vector<std::unique_ptr<Allocation>> allocations_;
  Timeline timeline_;
};

}  // namespace opyard::ptx
