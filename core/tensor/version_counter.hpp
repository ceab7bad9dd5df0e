// Counts the calls that have written to a storage.
#pragma once

#include <atomic>
#include <cstdint>

namespace opyard::core {

// No two living threads have the same, and reading it takes one instruction.
inline uintptr_t thread_pointer() noexcept {
  return reinterpret_cast<uintptr_t>(__builtin_thread_pointer());
}

// Threads may write to disjoint views at once, and no count may be lost. But an atomic addition
// costs as much as the rest of a call, so the thread that made the storage counts apart.
class VersionCounter {
 public:
  uint64_t value() const noexcept {
    return by_maker_.load(std::memory_order_relaxed) + by_others_.load(std::memory_order_relaxed);
  }

  void count_write() noexcept {
    if (maker_ == thread_pointer()) [[likely]] {
      by_maker_.store(by_maker_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    } else {
      by_others_.fetch_add(1, std::memory_order_relaxed);
    }
  }

  void take_back_write() noexcept { by_others_.fetch_sub(1, std::memory_order_relaxed); }

  // For a storage that takes the place of another.
  void continue_from(const VersionCounter& other) noexcept {
    if (&other != this) by_others_.fetch_add(other.value() - value(), std::memory_order_relaxed);
  }

 private:
  uintptr_t maker_ = thread_pointer();
  std::atomic<uint64_t> by_maker_{0};
  std::atomic<uint64_t> by_others_{0};
};

}  // namespace opyard::core
