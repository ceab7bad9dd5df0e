#include "core/tensor/generator.hpp"

#include <unistd.h>

#include <mutex>
#include <random>

namespace opyard::core {

void RandomState::reseed(uint64_t seed) {
  const std::lock_guard lock(mutex_);
  next_ = {seed, 0};
  is_seeded_ = true;
}

oy_random_place RandomState::take(uint64_t count) {
  const std::lock_guard lock(mutex_);
  if (!is_seeded_ && drawn_in_ != getpid()) {
    std::random_device device;
    next_ = {std::uniform_int_distribution<uint64_t>()(device), 0};
    drawn_in_ = getpid();
  }
  const oy_random_place first = next_;
  next_.offset += count;
  return first;
}

}  // namespace opyard::core
