// The state behind random operators.
#pragma once

#include <opyard/plugin.h>

#include <atomic>
#include <cstdint>
#include <mutex>

#include "core/support/abi.hpp"
#include "core/support/forks.hpp"

namespace opyard::core {

class RandomState : public oy_generator {
 public:
  explicit RandomState(uint64_t seed) : oy_generator{&kHost}, next_{seed, 0} {}

  static RandomState& from(oy_generator* handle) { return *static_cast<RandomState*>(handle); }

  void reseed(uint64_t seed) {
    const std::lock_guard lock(mutex_);
    next_ = {seed, 0};
  }

  oy_random_place take(uint64_t count) {
    const std::lock_guard lock(mutex_);
    const oy_random_place first = next_;
    next_.offset += count;
    return first;
  }

  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

 private:
  std::atomic<uint32_t> references_{1};
  Mutex mutex_;
  oy_random_place next_;
};

}  // namespace opyard::core
