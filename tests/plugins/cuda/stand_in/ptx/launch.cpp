#include "tests/plugins/cuda/stand_in/ptx/launch.hpp"

#include <algorithm>
#include <cstring>

#include "tests/plugins/cuda/stand_in/ptx/fault.hpp"
#include "tests/plugins/cuda/stand_in/ptx/warp.hpp"

namespace opyard::ptx {
namespace {

std::string text_of(Index3 at) { return fmt::format("{}, {}, {}", at[0], at[1], at[2]); }

class Block {
 public:
  Block(const Program& program, const Launch& launch, GlobalMemory& memory)
      : program_(program), launch_(launch), spaces_(program, launch, memory) {
    for (uint64_t first = 0; first < count_of(launch.block); first += kWarpSize) {
      warps_.emplace_back(program, launch, spaces_, counts_, static_cast<int>(first));
    }
  }

  void run(Index3 position) {
    try {
      spaces_.start_block();
      for (Warp& warp : warps_) {
        warp.start(position);
        warp.run();
      }
      while (pass_barrier()) std::ranges::for_each(warps_, &Warp::run);
    } catch (const Fault& fault) {
      fail(fault.kind, fault.thread, "{}. That is thread ({}) of block ({}), at {}", fault.what(),
           text_of(position_of(fault.thread, launch_.block)), text_of(position),
           program_.describe(warps_[fault.thread / kWarpSize].current().source));
    }
  }

  Counts counts() const { return counts_; }

 private:
  // Every thread has exited by now, or waits at a barrier. CUDA wants that to be the same one.
  bool pass_barrier() {
    const auto first = std::ranges::find_if(warps_, &Warp::is_live);
    if (first == warps_.end()) return false;
    const Instruction& barrier = first->barrier();
    Tally tally;
    for (Warp& warp : warps_) warp.arrive_at(barrier, tally);
    spaces_.timeline().pass_barrier();
    for (Warp& warp : warps_) warp.leave_barrier(tally);
    return true;
  }

  const Program& program_;
  const Launch& launch_;
  Spaces spaces_;
  Counts counts_;
  std::vector<Warp> warps_;
};

}  // namespace

std::vector<std::byte> pack_parameters(const Program& program, const void* const* arguments) {
  std::vector<std::byte> packed(program.parameter_layout.storage_bytes());
  for (const Parameter& parameter : program.parameters) {
    std::memcpy(&packed[parameter.offset], *arguments++, parameter.bytes);
  }
  return packed;
}

Counts run(const Program& program, const Launch& launch, GlobalMemory& memory) {
  memory.timeline().start_launch();
  Block block(program, launch, memory);
  for (uint64_t number = 0; number < count_of(launch.grid); ++number) {
    block.run(position_of(number, launch.grid));
  }
  return block.counts();
}

}  // namespace opyard::ptx
