#include "tests/plugins/cuda/stand_in/ptx/warp.hpp"

#include <algorithm>
#include <limits>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"

namespace opyard::ptx {

// A warp that follows another gets its registers, which are still in the processor's cache.
std::vector<Warp::Registers>& Warp::spare_registers() {
  thread_local std::vector<Registers> spare;
  return spare;
}

uint32_t Warp::special_value(const SpecialRegister& special, Index3 block, int lane) const {
  const auto has = [&](int bit) { return (special.part & bit) != 0 ? kAllLanes : 0; };
  const Lanes lower = only(lane) - 1;
  // clang-format off
  switch (special.kind) {
    case SpecialRegister::Thread:
      if (count_of(launch_.block) == launch_.block[0]) return special.part == 0 ? thread(lane) : 0;
      return position_of(thread(lane), launch_.block).at(special.part);
    case SpecialRegister::BlockSize: return launch_.block.at(special.part);
    case SpecialRegister::Block: return block.at(special.part);
    case SpecialRegister::GridSize: return launch_.grid.at(special.part);
    case SpecialRegister::Lane: return lane;
    case SpecialRegister::Warp: return first_thread_ / kWarpSize;
    case SpecialRegister::DynamicShared: return launch_.dynamic_shared_bytes;
    case SpecialRegister::LaneMask: break;
  }
  // clang-format on
  return (has(1) & lower) | (has(2) & only(lane)) | (has(4) & ~(lower | only(lane)));
}

void Warp::start(Index3 block) {
  if (std::vector<Registers>& spare = spare_registers(); !spare.empty()) {
    registers_ = std::move(spare.back());
    spare.pop_back();
  }
  auto& [narrow, wide] = registers_;
  if (narrow.size() < program_.narrow_registers) narrow.resize(program_.narrow_registers);
  if (wide.size() < program_.wide_registers) wide.resize(program_.wide_registers);
  for (const SpecialRegister& special : program_.special_registers) {
    assign(destination<uint32_t>(special.operand), kAllLanes,
           [&](int lane) { return special_value(special, block, lane); });
  }
  const auto threads = static_cast<int>(count_of(launch_.block)) - first_thread_;
  live_ = threads >= kWarpSize ? kAllLanes : only(threads) - 1;
  add({0, live_});
}

void Warp::finish() {
  counts_.longest_warp = std::max(counts_.longest_warp, std::exchange(steps_, 0));
  copies_.wait_for_all(spaces_, kAllLanes);
  spare_registers().push_back(std::move(registers_));
}

void Warp::add(Path path) {
  if (path.lanes == 0) return;
  const auto later = std::ranges::lower_bound(paths_, path.place, {}, &Path::place);
  if (later != paths_.end() && later->place == path.place) {
    later->lanes |= path.lanes;
  } else {
    paths_.insert(later, path);
  }
}

// Lanes that have exited are not waited for, except by an instruction that needs all 32.
Lanes Warp::awaited(const Instruction& instruction, Lanes lanes) const {
  if (instruction.flow == Flow::WholeWarp) return ~lanes;
  const Row<uint32_t>& members = source<uint32_t>(*instruction.subject);
  Lanes named = 0;
  for_each_lane(lanes, [&](int lane) { named |= members[lane]; });
  return named & live_ & ~lanes;
}

inline bool Warp::must_wait(Path path) const {
  const Instruction& instruction = program_.code[path.place];
  if (instruction.flow == Flow::Collective || instruction.flow == Flow::WholeWarp) {
    return awaited(instruction, path.lanes) != 0;
  }
  return instruction.flow == Flow::Barrier;
}

void Warp::branch(const Instruction& instruction, Lanes lanes) {
  if (!instruction.subject) return add({instruction.targets.front(), lanes});
  const Row<uint32_t>& choices = source<uint32_t>(*instruction.subject);
  for_each_lane(lanes, [&](int lane) {
    if (choices[lane] >= instruction.targets.size()) {
      fail(FaultKind::Trap, thread(lane), "the branch has no target {}", choices[lane]);
    }
    add({instruction.targets[choices[lane]], only(lane)});
  });
}

void Warp::advance(Path path, uint32_t next_path) {
  const int threads = std::popcount(path.lanes);
  for (; path.place != next_path && !must_wait(path); ++path.place) {
    const Instruction& instruction = *(current_ = &program_.code[path.place]);
    counts_.instructions += threads;
    ++steps_;
    if (instruction.is_product) counts_.products += threads;
    const Lanes lanes = instruction.guard ? path.lanes & where(*instruction.guard) : path.lanes;
    if (lanes == 0) continue;
    if (instruction.action) {
      instruction.action(*this, lanes);
      continue;
    }
    if (instruction.flow == Flow::Exit) {
      live_ &= ~lanes;
    } else {
      branch(instruction, lanes);
    }
    return add({path.place + 1, path.lanes & ~lanes});
  }
  add(path);
}

void Warp::run() {
  if (!is_live()) return;
  const auto waits = [&](Path path) { return must_wait(path); };
  for (auto ready = paths_.begin(); ready != paths_.end();
       ready = std::ranges::find_if_not(paths_, waits)) {
    const Path path = *ready;
    const auto next = paths_.erase(ready);
    advance(path, next == paths_.end() ? std::numeric_limits<uint32_t>::max() : next->place);
  }
  for (const Path& path : paths_) {
    current_ = &program_.code[path.place];
    if (current_->flow == Flow::Barrier) continue;
    fail(FaultKind::Divergence, thread(first_of(path.lanes)),
         "it waits for the lanes {:#010x} of its warp, which never get here",
         awaited(*current_, path.lanes));
  }
  if (!is_live()) finish();
}

void Warp::arrive_at(const Instruction& barrier, Tally& tally) {
  for (const Path& path : paths_) {
    current_ = &program_.code[path.place];
    if (current_ != &barrier) {
      fail(FaultKind::Divergence, thread(first_of(path.lanes)),
           "it waits at one barrier, and other threads at another ({})",
           program_.describe(barrier.source));
    }
    tally.threads += std::popcount(path.lanes);
    if (barrier.subject) tally.in_favour += std::popcount(path.lanes & where(*barrier.subject));
  }
}

void Warp::leave_barrier(const Tally& tally) {
  if (!is_live()) return;
  tally_ = tally;
  counts_.instructions += std::popcount(live_);
  current_->action(*this, live_);
  ++paths_.front().place;
}

Row<uint64_t> Warp::read(Operand operand) const {
  if (operand.kind != Operand::Narrow) return source<uint64_t>(operand);
  const Row<uint32_t>& narrow = source<uint32_t>(operand);
  Row<uint64_t> values;
  assign(values, kAllLanes, [&](int lane) { return narrow[lane]; });
  return values;
}

void Warp::write(Operand operand, Lanes lanes, const Row<uint64_t>& values) {
  if (operand.kind == Operand::Wide) {
    assign(destination<uint64_t>(operand), lanes, [&](int lane) { return values[lane]; });
  } else {
    assign(destination<uint32_t>(operand), lanes,
           [&](int lane) { return static_cast<uint32_t>(values[lane]); });
  }
}

Lanes Warp::where(Operand predicate) const {
  const Row<uint32_t>& values = source<uint32_t>(predicate);
  Lanes lanes = 0;
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) lanes |= (values[lane] & 1U) << lane;
  return predicate.is_negated ? ~lanes : lanes;
}

}  // namespace opyard::ptx
