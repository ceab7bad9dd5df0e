// The blocks that a device's allocator has from the driver, and the pieces that they are cut into.
// This only keeps the books: it calls no driver, and takes no lock.
#pragma once

#include <array>
#include <boost/intrusive/set.hpp>
#include <cstdint>
#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "core/device/streams.hpp"
#include "core/tensor/tensor.hpp"

namespace opyard::core {

class CachingAllocator;
struct Piece;

// As the driver's allocate() gave it.
struct DriverBlock {
  void* memory;
  size_t bytes;
  int stream;             // whose tensors get its pieces
  bool is_for_growth;     // no tensor under half its size gets a piece, and so pins it
  uint64_t number = 0;    // in the order of their coming
  uint64_t last_use = 0;  // when a piece last came back
  Piece* first = nullptr;

  bool is_idle() const;
};

// By address.
using DriverBlocks = std::multimap<const void*, DriverBlock>;

// A range of a block. It is also the lease of the tensor that has it, which saves an allocation.
struct Piece final : Lease {
  using Hook =
      boost::intrusive::set_member_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>>;

  void end() noexcept override;
  bool is_whole() const { return before == nullptr && after == nullptr; }

  CachingAllocator* allocator = nullptr;
  DriverBlock* whole = nullptr;
  size_t bytes = 0;
  size_t asked = 0;         // by its tensor
  size_t wanted = 0;        // the same with rounding. An opaque block may be larger still.
  Piece* before = nullptr;  // its neighbours in the block
  Piece* after = nullptr;
  Piece* next = nullptr;  // in whichever list it is
  bool is_free = false;
  Hook hook;                  // while it is free
  std::vector<void*> events;  // that must be done before it is free
};

// Whether a huge tensor looks like the next form of one that is alive, as after `x = cat(x, part)`.
// Once may be chance, such as a cast to a wider dtype.
enum class Growth : uint8_t { None, Once, Again };

class Pieces {
 public:
  // Tiny tensors often live long, and one piece keeps its whole block from the driver.
  static constexpr size_t kLargestSmallBlock = size_t{8} << 20;
  static constexpr size_t kLeastPieceOfLargeBlock = size_t{256} << 10;
  // The blocks that smaller tensors outgrow are not worth tracking.
  static constexpr size_t kHugeTensor = size_t{128} << 20;

  // A new block, as one piece that is not free.
  Piece& add(const DriverBlock& block);

  // The smallest free piece of the stream that has `bytes`, and is meant for that size, or null.
  Piece* best_fit(int stream, size_t bytes);
  // The same for any stream, and with no piece held back.
  Piece* any_fit(size_t bytes);

  // Makes a free piece taken. What it has beyond `bytes` stays free.
  void take(Piece& piece, size_t bytes);
  // Makes it free, and joins it to its free neighbours.
  void put_back(Piece& piece) noexcept;

  // Those that are free as a whole, the longest unused first.
  std::vector<const DriverBlock*> idle_blocks() const;
  // Neither allocates, so both work when the host's memory has run out.
  void remove(const DriverBlock& idle, DriverBlocks& into) noexcept;
  DriverBlocks remove_idle_blocks() noexcept;

  Growth growth_to(size_t bytes) const;
  // Null if the address is in none.
  const DriverBlock* block_around(const void* address) const;
  size_t held_bytes() const { return held_bytes_; }

 private:
  // No tie depends on the order of freeing, so a loop that has once found room always will.
  struct IsSmaller {
    static auto key(const Piece& piece) {
      return std::tie(piece.bytes, piece.whole->number, piece.offset);
    }
    bool operator()(const Piece& a, const Piece& b) const { return key(a) < key(b); }
    bool operator()(const Piece& piece, size_t bytes) const { return piece.bytes < bytes; }
  };
  using Pool =
      boost::intrusive::set<Piece, boost::intrusive::member_hook<Piece, Piece::Hook, &Piece::hook>,
                            boost::intrusive::compare<IsSmaller>,
                            boost::intrusive::constant_time_size<false>>;
  struct Pools {
    Pool small;
    Pool large;
  };

  Pool& pool_of(const DriverBlock& block);
  void unlist(Piece& piece) noexcept;
  void absorb_next(Piece& piece) noexcept;
  void keep_a_spare();

  DriverBlocks blocks_;
  std::deque<Piece> all_;
  Piece* spares_ = nullptr;
  std::array<Pools, kMaxStreams> pools_;
  size_t held_bytes_ = 0;
  uint64_t clock_ = 0;
};

}  // namespace opyard::core
