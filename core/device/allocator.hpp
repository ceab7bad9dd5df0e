// Keeps a device's freed blocks for reuse, since drivers allocate slowly and often synchronise.
//
// A block belongs to the stream that it was allocated on, and that stream may reuse it at once: its
// work runs in order. If other streams used the block too, it first waits for an event on each.
// Blocks are never split, because they may be opaque handles.
#pragma once

#include <opyard/device.h>

#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "core/device/driver.hpp"
#include "core/device/streams.hpp"
#include "core/support/forks.hpp"

namespace opyard::core {

struct Block {
  void* memory;
  size_t bytes;
  int stream;
};

class CachingAllocator {
 public:
  CachingAllocator(const Driver& driver, Streams& streams);
  CachingAllocator(const CachingAllocator&) = delete;
  CachingAllocator& operator=(const CachingAllocator&) = delete;
  ~CachingAllocator() { empty_cache(); }

  Block allocate(size_t bytes, int stream);
  void free(const Block& block, StreamSet users) noexcept;
  void empty_cache() noexcept;
  oy_memory_stats stats() const;

 private:
  struct Waiting {
    Block block;
    std::vector<void*> events;
  };

  bool reuse(Block& wanted);
  bool try_driver(Block& wanted, std::string& reason);
  void count_as_used(size_t bytes);
  void cache(const Block& block) { cached_.emplace(std::pair(block.stream, block.bytes), block); }
  void cache_finished();

  const Driver& driver_;
  Streams& streams_;
  const bool is_cache_off_;
  TurnMutex emptying_;  // so that no thread finds the cache empty while its blocks are still held
  mutable Mutex mutex_;
  std::multimap<std::pair<int, size_t>, Block> cached_;  // by stream and size
  std::vector<Waiting> waiting_;
  oy_memory_stats stats_{sizeof(oy_memory_stats)};
};

}  // namespace opyard::core
