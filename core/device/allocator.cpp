#include "core/device/allocator.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>

#include "core/device/pieces.hpp"
#include "core/support/fail.hpp"

namespace opyard::core {
namespace {

// For memory checkers, which see only the driver's blocks.
bool is_cache_turned_off() {
  const char* variable = std::getenv("OPYARD_NO_DEVICE_CACHE");
  return variable != nullptr && *variable != '\0';
}

StreamSet only_number(int stream) { return StreamSet{1} << stream; }

}  // namespace

void Piece::end() noexcept { allocator->free(*this); }

CachingAllocator::CachingAllocator(const Driver& driver, Streams& streams)
    : driver_(driver),
      streams_(streams),
      is_cache_off_(is_cache_turned_off()),
      pieces_(std::make_unique<Pieces>()) {}

CachingAllocator::~CachingAllocator() { empty_cache(); }

Lease::Held CachingAllocator::allocate(size_t bytes, int stream) {
  Request request{bytes, is_cache_off_ ? bytes : size_class(bytes), stream};
  {
    const std::lock_guard lock(mutex_);
    ++stats_.allocations;
    collect();
    if (Piece* piece = reuse(request, false)) return Lease::Held(piece);
    request.growth = pieces_->growth_to(bytes);
  }
  return Lease::Held(&allocate_slowly(request));
}

void CachingAllocator::free(Piece& piece) noexcept {
  StreamSet others =
      piece.streams.load(std::memory_order_relaxed) & ~only_number(piece.whole->stream);
  if (others != 0 && driver_.has_streams()) [[unlikely]] {
    try {
      piece.events.reserve(std::popcount(others));
      for (; others != 0; others &= others - 1) {
        piece.events.push_back(driver_.record_event(streams_.native(std::countr_zero(others))));
      }
    } catch (const std::exception&) {
      streams_.drain(others);  // slower than an event, but as safe
    }
  }
  Piece* latest = returned_.load(std::memory_order_relaxed);
  do {
    piece.next = latest;
  } while (!returned_.compare_exchange_weak(latest, &piece, std::memory_order_release,
                                            std::memory_order_relaxed));
}

void CachingAllocator::collect() noexcept {
  const bool has_any = returned_.load(std::memory_order_relaxed) != nullptr;
  Piece* next = has_any ? returned_.exchange(nullptr, std::memory_order_acquire) : nullptr;
  while (next != nullptr) {
    Piece& piece = *std::exchange(next, next->next);
    stats_.used_bytes -= piece.bytes;
    limit_.note_returned(piece.whole->stream, piece.wanted);
    if (piece.events.empty()) {
      pieces_->put_back(piece);
    } else {
      piece.next = std::exchange(waiting_, &piece);
    }
  }
  if (waiting_ != nullptr) free_finished();
}

void CachingAllocator::free_finished() noexcept {
  for (Piece** link = &waiting_; *link != nullptr;) {
    Piece& piece = **link;
    for (; !piece.events.empty() && driver_.is_done(piece.events.back()); piece.events.pop_back()) {
      driver_.free_event(piece.events.back());
    }
    if (piece.events.empty()) {
      *link = piece.next;
      pieces_->put_back(piece);
    } else {
      link = &piece.next;
    }
  }
}

// With `may_waste`, a tensor may get a whole block of a larger class.
Piece* CachingAllocator::reuse(const Request& request, bool may_waste) {
  if (is_cache_off_) return nullptr;
  Piece* piece = pieces_->best_fit(request.stream, request.bytes);
  if (piece == nullptr) return nullptr;
  const bool splits = driver_.splits_blocks();
  if (!splits && piece->bytes > request.wanted && !may_waste) return nullptr;
  pieces_->take(*piece, splits ? request.wanted : piece->bytes);
  return &hand_out(*piece, request);
}

Piece& CachingAllocator::hand_out(Piece& piece, const Request& request) noexcept {
  piece.allocator = this;
  piece.asked = request.bytes;
  piece.wanted = request.wanted;
  piece.streams.store(only_number(request.stream), std::memory_order_relaxed);
  piece.thread = std::this_thread::get_id();
  piece.is_shared.store(false, std::memory_order_relaxed);
  limit_.note_taken(piece.whole->stream, piece.wanted);
  stats_.used_bytes += piece.bytes;
  stats_.peak_used_bytes = std::max(stats_.peak_used_bytes, stats_.used_bytes);
  return piece;
}

Piece& CachingAllocator::allocate_slowly(const Request& request) {
  if (is_cache_off_) {
    empty_cache();
  } else if (Piece* piece = keep_within_limit(request)) {
    return *piece;
  }
  std::string reason;
  if (Piece* piece = try_driver(request, reason)) return *piece;

  empty_cache();
  {
    const std::lock_guard lock(mutex_);
    ++stats_.retries;
  }
  if (Piece* piece = try_driver(request, reason)) return *piece;
  // The rounding may be all that does not fit.
  if (request.wanted != request.bytes) {
    if (Piece* piece = try_driver({request.bytes, request.bytes, request.stream}, reason)) {
      return *piece;
    }
  }
  if (Piece* piece = take_any_piece(request)) return *piece;
  const oy_memory_stats now = stats();
  fail(OY_OUT_OF_MEMORY,
       "out of memory on {}: cannot allocate {} bytes, even with the cache emptied. Tensors hold "
       "{} bytes there{}.\n  The driver says: {}",
       driver_.name(), request.bytes, now.used_bytes,
       now.cached_bytes > 0 ? fmt::format(", and {} more lie between them", now.cached_bytes) : "",
       reason.substr(0, reason.find('\n')));
}

// Gives blocks back to make room for a new one, unless it finds a piece after all.
Piece* CachingAllocator::keep_within_limit(const Request& request) {
  const auto is_within = [&] { return limit_.excess(pieces_->held_bytes(), request.wanted) == 0; };
  {
    const std::lock_guard lock(mutex_);
    if (is_within()) return nullptr;
  }
  const std::lock_guard one_at_a_time(releasing_);
  wait_for_other_streams();
  DriverBlocks removed;
  {
    const std::lock_guard lock(mutex_);
    collect();
    if (Piece* piece = reuse(request, limit_.has_given_back(request.wanted))) return piece;
    if (is_within()) return nullptr;
    for (const DriverBlock* block :
         limit_.choose_to_give_back(pieces_->idle_blocks(), pieces_->held_bytes(), request.wanted,
                                    request.stream, request.growth == Growth::Again)) {
      pieces_->remove(*block, removed);
    }
  }
  StreamSet owners = 0;
  for (const auto& [memory, block] : removed) owners |= only_number(block.stream);
  streams_.drain(owners);  // a free block may still be in use by work that is enqueued
  for (const auto& [memory, block] : removed) driver_.release(block.memory);
  return nullptr;
}

Piece* CachingAllocator::try_driver(const Request& request, std::string& reason) {
  void* memory = nullptr;
  try {
    memory = driver_.allocate(request.wanted);
  } catch (const Error& error) {
    if (error.code() != OY_OUT_OF_MEMORY) throw;
    reason = error.what();
    return nullptr;
  }
  try {
    const std::lock_guard lock(mutex_);
    Piece& piece =
        pieces_->add({memory, request.wanted, request.stream, request.growth != Growth::None});
    ++stats_.driver_allocations;
    stats_.peak_held_bytes = std::max<uint64_t>(stats_.peak_held_bytes, pieces_->held_bytes());
    return &hand_out(piece, request);
  } catch (...) {
    driver_.release(memory);
    throw;
  }
}

// The last resort is a gap in a block that is meant for another stream, or for larger tensors.
Piece* CachingAllocator::take_any_piece(const Request& request) {
  std::unique_lock lock(mutex_);
  collect();
  Piece* piece = is_cache_off_ ? nullptr : pieces_->any_fit(request.bytes);
  if (piece == nullptr) return nullptr;
  pieces_->take(*piece, driver_.splits_blocks() ? request.wanted : piece->bytes);
  hand_out(*piece, request);
  lock.unlock();
  streams_.drain(only_number(piece->whole->stream));
  return piece;
}

// Frees the pieces that are waiting for events.
void CachingAllocator::wait_for_other_streams() noexcept {
  std::unique_lock lock(mutex_);
  collect();
  Piece* next = std::exchange(waiting_, nullptr);
  if (next == nullptr) return;
  StreamSet users = 0;
  for (const Piece* piece = next; piece != nullptr; piece = piece->next) users |= piece->streams;
  lock.unlock();
  streams_.drain(users);
  lock.lock();
  while (next != nullptr) {
    Piece& piece = *std::exchange(next, next->next);
    for (void* event : piece.events) driver_.free_event(event);
    piece.events.clear();
    pieces_->put_back(piece);
  }
}

void CachingAllocator::empty_cache() noexcept {
  const std::lock_guard one_at_a_time(releasing_);
  shelf_.clear();
  wait_for_other_streams();
  std::unique_lock lock(mutex_);
  const DriverBlocks removed = pieces_->remove_idle_blocks();
  limit_.forget();
  lock.unlock();

  streams_.drain(kAllStreams);  // a free block may still be in use by work that is enqueued
  for (const auto& [memory, block] : removed) driver_.release(block.memory);
}

oy_memory_stats CachingAllocator::stats() {
  const std::lock_guard lock(mutex_);
  collect();
  stats_.cached_bytes = pieces_->held_bytes() - stats_.used_bytes;
  return stats_;
}

void CachingAllocator::reset_peaks() {
  const std::lock_guard lock(mutex_);
  collect();
  stats_.peak_used_bytes = stats_.used_bytes;
  stats_.peak_held_bytes = pieces_->held_bytes();
}

size_t CachingAllocator::offset_in_block(const void* address) {
  if (driver_.has_opaque_blocks()) return 0;
  const std::lock_guard lock(mutex_);
  const DriverBlock* block = pieces_->block_around(address);
  if (block == nullptr) return 0;
  return static_cast<const char*>(address) - static_cast<const char*>(block->memory);
}

}  // namespace opyard::core
