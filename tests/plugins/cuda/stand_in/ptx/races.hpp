// Finds accesses of two threads to one place that nothing puts in order.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "tests/plugins/cuda/stand_in/ptx/lanes.hpp"

namespace opyard::ptx {

// When an access happened, and who made it.
struct Stamp {
  // Reads that are not in order with each other share one stamp, which names the last of them.
  enum Company : uint8_t { Alone, OthersOfTheWarp, OthersOfTheBlock };
  static constexpr uint64_t kInFlight = (uint64_t{1} << 48U) - 1;  // the time of a cp.async

  uint64_t time : 48 = 0;
  uint64_t thread : 10 = 0;
  uint64_t company : 2 = Alone;
  uint64_t is_atomic : 1 = 0;  // or volatile: two of these never race
};

// A clock that ticks at each synchronisation. Blocks run one after another, so a time also tells
// the launch and the block.
class Timeline {
 public:
  void start_launch();
  void start_block();
  void pass_barrier() { barrier_ = ++now_; }
  void synchronize_warp(int warp, Lanes lanes);

  // A block sees what another did before a fence, once it has made an atomic access itself.
  void pass_fence();
  void note_atomic() { has_used_atomic_ = true; }

  uint64_t now() const { return now_; }
  uint64_t launch_start() const { return launch_start_; }
  uint64_t block_start() const { return block_start_; }

  // Whether an access of this launch is sure to come before what `thread` does now.
  bool precedes(Stamp earlier, int thread) const;

 private:
  // When each lane last heard from each other one, directly or through a third.
  struct WarpClocks {
    uint64_t all = 0;
    Row<Row<uint64_t>> pairs{};
  };

  uint64_t now_ = 0;
  uint64_t launch_start_ = 0;
  uint64_t block_start_ = 0;
  uint64_t barrier_ = 0;
  bool has_used_atomic_ = false;
  std::vector<std::pair<uint64_t, uint64_t>> published_;  // from a block's start to its last fence
  std::vector<WarpClocks> warps_{kMostThreads / kWarpSize};
};

struct Touch {
  const Timeline& timeline;
  uint64_t horizon;  // stamps before this are of another launch, or another block's shared memory
  size_t offset;
  size_t bytes;  // a power of two that divides the offset
  int thread;
  bool is_atomic;
};

// The last write and the reads of every place in one piece of memory. Each call throws on a race.
class Shadow {
 public:
  void read(const Touch& touch);
  void read_through_cache(const Touch& touch);  // ld.global.nc, which may miss the launch's writes

  // To write what a place holds already is harmless, whoever else uses it.
  void write(const Touch& touch, const std::byte* before, const std::byte* after);

  void start_copy(const Touch& touch);
  void finish_copy(const Touch& touch);

 private:
  struct Cell {
    Stamp write;
    Stamp read;
  };

  // A cell stands for as many bytes as the narrowest access to the page in this launch.
  struct Page {
    uint64_t launch = 0;
    int cell_bits = 0;
    std::vector<Cell> cells;
  };

  // Calls `visit(cell, first byte, bytes)`.
  template <class Visit>
  void for_each_cell(const Touch& touch, Visit visit);
  static void fit(Page& page, const Touch& touch);

  std::vector<Page> pages_;
};

}  // namespace opyard::ptx
