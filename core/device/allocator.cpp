#include "core/device/allocator.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/support/fail.hpp"

namespace opyard::core {
namespace {

constexpr size_t kSmallestBlock = 512;

// Eight sizes to each power of two: near sizes share blocks, and at most an eighth is wasted.
size_t rounded_up(size_t bytes) {
  const size_t step = std::max(std::bit_floor(bytes) / 8, kSmallestBlock);
  return (bytes + step - 1) / step * step;
}

// For memory checkers, which see only the driver's blocks.
bool is_cache_turned_off() {
  const char* variable = std::getenv("OPYARD_NO_DEVICE_CACHE");
  return variable != nullptr && *variable != '\0';
}

}  // namespace

CachingAllocator::CachingAllocator(const Driver& driver, Streams& streams)
    : driver_(driver), streams_(streams), is_cache_off_(is_cache_turned_off()) {}

Block CachingAllocator::allocate(size_t bytes, int stream) {
  Block block{nullptr, rounded_up(bytes), stream};
  if (is_cache_off_) {
    block.bytes = bytes;
    empty_cache();
  }
  std::string reason;
  if (reuse(block) || try_driver(block, reason)) return block;

  empty_cache();
  {
    const std::lock_guard lock(mutex_);
    ++stats_.retries;
  }
  if (try_driver(block, reason)) return block;
  // The rounding may be all that does not fit.
  if (std::exchange(block.bytes, bytes) != bytes && try_driver(block, reason)) return block;
  fail(OY_OUT_OF_MEMORY,
       "out of memory on {}: cannot allocate {} bytes, even with the cache emptied. Tensors hold "
       "{} bytes there.\n  The driver says: {}",
       driver_.name(), bytes, stats().used_bytes, reason.substr(0, reason.find('\n')));
}

bool CachingAllocator::reuse(Block& wanted) {
  const std::lock_guard lock(mutex_);
  ++stats_.allocations;
  cache_finished();
  const auto found = cached_.find({wanted.stream, wanted.bytes});
  if (found == cached_.end()) return false;
  wanted = cached_.extract(found).mapped();
  stats_.cached_bytes -= wanted.bytes;
  count_as_used(wanted.bytes);
  return true;
}

bool CachingAllocator::try_driver(Block& wanted, std::string& reason) {
  try {
    wanted.memory = driver_.allocate(wanted.bytes);
  } catch (const Error& error) {
    if (error.code() != OY_OUT_OF_MEMORY) throw;
    reason = error.what();
    return false;
  }
  const std::lock_guard lock(mutex_);
  ++stats_.driver_allocations;
  count_as_used(wanted.bytes);
  return true;
}

void CachingAllocator::count_as_used(size_t bytes) {
  stats_.used_bytes += bytes;
  stats_.peak_used_bytes = std::max(stats_.peak_used_bytes, stats_.used_bytes);
}

void CachingAllocator::cache_finished() {
  for (Waiting& each : waiting_) {
    while (!each.events.empty() && driver_.is_done(each.events.back())) {
      driver_.free_event(each.events.back());
      each.events.pop_back();
    }
    if (each.events.empty()) cache(each.block);
  }
  std::erase_if(waiting_, [](const Waiting& each) { return each.events.empty(); });
}

void CachingAllocator::free(const Block& block, StreamSet users) noexcept {
  Waiting freed{block, {}};
  StreamSet others = driver_.has_streams() ? users & ~(StreamSet{1} << block.stream) : 0;
  try {
    for (; others != 0; others &= others - 1) {
      freed.events.push_back(driver_.record_event(streams_.native(std::countr_zero(others))));
    }
  } catch (const Error&) {
    streams_.drain(others);  // slower than an event, but as safe
  }
  const std::lock_guard lock(mutex_);
  stats_.used_bytes -= block.bytes;
  stats_.cached_bytes += block.bytes;
  if (freed.events.empty()) {
    cache(block);
  } else {
    waiting_.push_back(std::move(freed));
  }
}

void CachingAllocator::empty_cache() noexcept {
  const std::lock_guard one_at_a_time(emptying_);
  std::unique_lock lock(mutex_);
  const auto cached = std::exchange(cached_, {});
  const auto waiting = std::exchange(waiting_, {});
  stats_.cached_bytes = 0;
  lock.unlock();

  streams_.drain(kAllStreams);  // a cached block may still be in use by work that is enqueued
  for (const auto& [key, block] : cached) driver_.release(block.memory);
  for (const Waiting& each : waiting) {
    for (void* event : each.events) driver_.free_event(event);
    driver_.release(each.block.memory);
  }
}

oy_memory_stats CachingAllocator::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

}  // namespace opyard::core
