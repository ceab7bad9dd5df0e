// Keeps a device's freed memory for reuse, since drivers allocate slowly and often synchronise.
//
// A block belongs to the stream that it was allocated on, and that stream may reuse its memory at
// once: its work runs in order. If other streams used the memory too, it first waits for an event
// on each. Blocks that are addresses are split and joined, at multiples of 512 bytes.
#pragma once

#include <opyard/device.h>

#include <atomic>
#include <memory>
#include <string>

#include "core/device/cache_limit.hpp"
#include "core/device/driver.hpp"
#include "core/device/streams.hpp"
#include "core/support/forks.hpp"
#include "core/tensor/shelf.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

class Pieces;
struct Piece;
enum class Growth : uint8_t;

class CachingAllocator {
 public:
  CachingAllocator(const Driver& driver, Streams& streams);
  CachingAllocator(const CachingAllocator&) = delete;
  CachingAllocator& operator=(const CachingAllocator&) = delete;
  ~CachingAllocator();

  Lease::Held allocate(size_t bytes, int stream);
  // It clears the shelf, and keeps only the blocks in which a tensor lies.
  void empty_cache() noexcept;
  oy_memory_stats stats();
  void reset_peaks();
  Shelf& shelf() { return shelf_; }

  // 0 if blocks are opaque, or the address is in none of this allocator's.
  size_t offset_in_block(const void* address);
  bool is_cache_off() const { return is_cache_off_; }

 private:
  friend struct Piece;

  struct Request {
    size_t bytes;
    size_t wanted;  // with rounding
    int stream;
    Growth growth{};  // known only once the cache has failed
  };

  void free(Piece& piece) noexcept;

  // These need the lock.
  void collect() noexcept;
  void free_finished() noexcept;
  Piece* reuse(const Request& request, bool may_waste);
  Piece& hand_out(Piece& piece, const Request& request) noexcept;

  Piece& allocate_slowly(const Request& request);
  Piece* keep_within_limit(const Request& request);
  Piece* try_driver(const Request& request, std::string& reason);
  Piece* take_any_piece(const Request& request);
  void wait_for_other_streams() noexcept;

  const Driver& driver_;
  Streams& streams_;
  const bool is_cache_off_;
  std::atomic<Piece*> returned_{nullptr};  // freeing takes no lock; whoever next has it collects
  TurnMutex releasing_;  // so that no thread finds the cache empty while its blocks are still held
  Mutex mutex_;
  std::unique_ptr<Pieces> pieces_;
  Piece* waiting_ = nullptr;  // for events
  oy_memory_stats stats_{sizeof(oy_memory_stats)};
  CacheLimit limit_;
  Shelf shelf_;
};

}  // namespace opyard::core
