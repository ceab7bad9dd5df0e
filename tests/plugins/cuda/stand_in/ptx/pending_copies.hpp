// The cp.async copies of a warp. They land as late as they may, so that a missing wait shows.
#pragma once

#include "tests/plugins/cuda/stand_in/ptx/spaces.hpp"

namespace opyard::ptx {

class PendingCopies {
 public:
  struct Copy {
    int thread;
    size_t bytes;
    uint64_t to;
    std::array<std::byte, 16> data{};
    int64_t group = 0;
  };

  void start(Spaces& spaces, Copy copy) {
    spaces.start_copy(copy.bytes, copy.to, copy.thread);
    copy.group = committed_[copy.thread % kWarpSize];
    copies_.push_back(copy);
  }

  void commit(Lanes lanes) {
    for_each_lane(lanes, [&](int lane) { ++committed_[lane]; });
  }

  // Lands all but the newest `groups_left` groups that each lane has committed.
  void wait(Spaces& spaces, Lanes lanes, int64_t groups_left) {
    std::erase_if(copies_, [&](const Copy& copy) {
      const int lane = copy.thread % kWarpSize;
      if ((lanes & only(lane)) == 0 || copy.group >= committed_[lane] - groups_left) return false;
      spaces.finish_copy(copy.bytes, copy.to, copy.thread, copy.data.data());
      return true;
    });
  }

  void wait_for_all(Spaces& spaces, Lanes lanes) {
    if (copies_.empty()) return;
    commit(lanes);
    wait(spaces, lanes, 0);
  }

 private:
  std::vector<Copy> copies_;
  Row<int64_t> committed_{};
};

}  // namespace opyard::ptx
