// The state behind random operators.
#pragma once

#include <opyard/plugin.h>
#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "core/support/abi.hpp"
#include "core/support/forks.hpp"

namespace opyard::core {

class RandomState : public oy_generator {
 public:
  // Until it is seeded, it draws a seed in each process, so that forked children differ.
  RandomState() : oy_generator{&kHost} {}
  explicit RandomState(uint64_t seed) : RandomState() { reseed(seed); }

  static RandomState& from(oy_generator* handle) { return *static_cast<RandomState*>(handle); }

  void reseed(uint64_t seed);
  oy_random_place take(uint64_t count);

  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

 private:
  std::atomic<uint32_t> references_{1};
  Mutex mutex_;
  oy_random_place next_{};
  bool is_seeded_ = false;
  pid_t drawn_in_ = 0;
};

}  // namespace opyard::core
