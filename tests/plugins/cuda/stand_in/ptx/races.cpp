#include "tests/plugins/cuda/stand_in/ptx/races.hpp"

#include <algorithm>
#include <cstring>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"

namespace opyard::ptx {
namespace {

constexpr size_t kPageBytes = 1024;

Stamp stamp_of(const Touch& touch) {
  return {.time = touch.timeline.now(),
          .thread = static_cast<uint64_t>(touch.thread),
          .is_atomic = static_cast<uint64_t>(touch.is_atomic)};
}

bool is_concurrent(Stamp earlier, const Touch& touch) {
  return earlier.time >= touch.horizon && !touch.timeline.precedes(earlier, touch.thread);
}

bool conflicts(Stamp earlier, const Touch& touch) {
  return is_concurrent(earlier, touch) && (earlier.is_atomic == 0 || !touch.is_atomic);
}

[[noreturn]] void report(const Touch& touch, const char* does, Stamp earlier, const char* did) {
  const auto other = static_cast<int>(earlier.thread);
  if (earlier.time == Stamp::kInFlight) {
    fail(FaultKind::Race, touch.thread,
         "a race: it {} where a cp.async of thread {} has not been waited for", does, other);
  }
  if (earlier.time < touch.timeline.block_start()) {
    fail(FaultKind::Race, touch.thread, "a race: it {} what thread {} of another block {}", does,
         other, did);
  }
  fail(FaultKind::Race, touch.thread, "a race: it {} what {} {}, with no barrier between them",
       does, other == touch.thread ? "another thread" : fmt::format("thread {}", other), did);
}

Stamp with_reader(Stamp reads, const Touch& touch) {
  Stamp joined = stamp_of(touch);
  if (!is_concurrent(reads, touch)) return joined;
  joined.is_atomic &= reads.is_atomic;
  if (reads.time < touch.timeline.block_start()) {  // no barrier will ever put that one in order
    reads.is_atomic = joined.is_atomic;
    return reads;
  }
  const bool is_one_warp = reads.company != Stamp::OthersOfTheBlock &&
                           reads.thread / kWarpSize == joined.thread / kWarpSize;
  joined.company = is_one_warp ? Stamp::OthersOfTheWarp : Stamp::OthersOfTheBlock;
  return joined;
}

}  // namespace

void Timeline::start_launch() {
  launch_start_ = ++now_;
  published_.clear();
}

void Timeline::start_block() {
  block_start_ = barrier_ = ++now_;
  has_used_atomic_ = false;
}

void Timeline::synchronize_warp(int warp, Lanes lanes) {
  WarpClocks& clocks = warps_[warp];
  ++now_;
  if (lanes == kAllLanes) {
    clocks.all = now_;
    return;
  }
  Row<uint64_t> known{};
  for_each_lane(lanes, [&](int lane) {
    assign(known, kAllLanes, [&](int of) { return std::max(known[of], clocks.pairs[lane][of]); });
    known[lane] = now_;
  });
  for_each_lane(lanes, [&](int lane) { clocks.pairs[lane] = known; });
}

void Timeline::pass_fence() {
  if (published_.empty() || published_.back().first != block_start_) {
    published_.emplace_back(block_start_, 0);
  }
  published_.back().second = ++now_;
}

bool Timeline::precedes(Stamp earlier, int thread) const {
  const uint64_t time = earlier.time;
  if (time < block_start_) {
    if (!has_used_atomic_) return false;
    const auto span =
        std::ranges::partition_point(published_, [&](auto each) { return each.second <= time; });
    return span != published_.end() && span->first <= time;
  }
  if (time < barrier_) return true;
  const auto other = static_cast<int>(earlier.thread);
  if (time == Stamp::kInFlight || earlier.company == Stamp::OthersOfTheBlock ||
      other / kWarpSize != thread / kWarpSize) {
    return false;
  }
  if (other == thread && earlier.company == Stamp::Alone) return true;
  const WarpClocks& clocks = warps_[thread / kWarpSize];
  return time < std::max(clocks.all, clocks.pairs[thread % kWarpSize][other % kWarpSize]);
}

// The stamps of earlier launches need no clearing, as they lie before every horizon.
void Shadow::fit(Page& page, const Touch& touch) {
  const int bits = std::countr_zero(touch.bytes);
  const size_t count = kPageBytes >> bits;
  if (page.cells.size() < count) page.cells.resize(count);
  if (page.launch == touch.timeline.launch_start()) {
    for (size_t i = count; i-- > 0;) page.cells[i] = page.cells[i >> (page.cell_bits - bits)];
  }
  page.launch = touch.timeline.launch_start();
  page.cell_bits = bits;
}

template <class Visit>
void Shadow::for_each_cell(const Touch& touch, Visit visit) {
  const size_t number = touch.offset / kPageBytes;
  if (number >= pages_.size()) pages_.resize(number + 1);
  Page& page = pages_[number];
  if (page.launch != touch.timeline.launch_start() || touch.bytes >> page.cell_bits == 0) {
    fit(page, touch);
  }
  const size_t step = size_t{1} << page.cell_bits;
  Cell* cell = &page.cells[touch.offset % kPageBytes >> page.cell_bits];
  for (size_t first = 0; first < touch.bytes; first += step) visit(*cell++, first, step);
}

void Shadow::read(const Touch& touch) {
  for_each_cell(touch, [&](Cell& cell, size_t /*first*/, size_t /*bytes*/) {
    if (conflicts(cell.write, touch)) report(touch, "reads", cell.write, "wrote");
    cell.read = with_reader(cell.read, touch);
  });
}

void Shadow::read_through_cache(const Touch& touch) {
  for_each_cell(touch, [&](Cell& cell, size_t /*first*/, size_t /*bytes*/) {
    if (cell.write.time >= touch.horizon) {
      fail(FaultKind::Race, touch.thread,
           "a race: it reads through the read-only cache what this launch wrote");
    }
    cell.read = with_reader(cell.read, touch);
  });
}

void Shadow::write(const Touch& touch, const std::byte* before, const std::byte* after) {
  for_each_cell(touch, [&](Cell& cell, size_t first, size_t bytes) {
    const auto matters = [&] {
      return cell.write.time == Stamp::kInFlight ||
             std::memcmp(before + first, after + first, bytes) != 0;
    };
    if (conflicts(cell.write, touch) && matters()) report(touch, "overwrites", cell.write, "wrote");
    if (conflicts(cell.read, touch) && matters()) report(touch, "overwrites", cell.read, "read");
    cell.write = stamp_of(touch);
  });
}

void Shadow::start_copy(const Touch& touch) {
  for_each_cell(touch, [&](Cell& cell, size_t /*first*/, size_t /*bytes*/) {
    if (conflicts(cell.write, touch)) report(touch, "overwrites", cell.write, "wrote");
    if (conflicts(cell.read, touch)) report(touch, "overwrites", cell.read, "read");
    cell.write = stamp_of(touch);
    cell.write.time = Stamp::kInFlight;
  });
}

void Shadow::finish_copy(const Touch& touch) {
  for_each_cell(
      touch, [&](Cell& cell, size_t /*first*/, size_t /*bytes*/) { cell.write = stamp_of(touch); });
}

}  // namespace opyard::ptx
