// How much a device's allocator may hold, and which blocks it gives back when it would hold more.
//
// The limit lies a little above the most that tensors have needed at once. A loop may need more
// than that, since an opaque block serves one tensor and a block serves one stream. So a size that
// is asked for again after it was given back may pass the limit, up to a ceiling. But a tensor
// that keeps growing may not: it would leave its old blocks behind.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <span>
#include <vector>

#include "core/device/streams.hpp"

namespace opyard::core {

struct DriverBlock;

// Eight sizes to each power of two: near sizes share blocks, and at most an eighth is wasted.
size_t size_class(size_t bytes);

class CacheLimit {
 public:
  void note_taken(int stream, size_t bytes) {
    all_.add(bytes);
    by_stream_[stream].add(bytes);
  }
  void note_returned(int stream, size_t bytes) {
    all_.live -= bytes;
    by_stream_[stream].live -= bytes;
  }

  // By how much a new block for a tensor would pass the limit.
  size_t excess(size_t held, size_t wanted) const;
  bool has_given_back(size_t bytes) const;
  // Those of the idle blocks, which come oldest first, that must go for a new one.
  std::vector<const DriverBlock*> choose_to_give_back(std::span<const DriverBlock* const> idle,
                                                      size_t held, size_t wanted, int stream,
                                                      bool keeps_growing);

  // What was needed before no longer counts.
  void forget();

 private:
  struct Demand {
    void add(size_t bytes) {
      live += bytes;
      if (live > peak) peak = live;
    }

    size_t live = 0;
    size_t peak = 0;
  };

  size_t ceiling(size_t wanted) const;

  Demand all_;
  std::array<Demand, kMaxStreams> by_stream_;
  std::bitset<size_t{65} * 8> given_back_;  // by size class
};

}  // namespace opyard::core
