// The manifest's `cpu_fallback`, applied to all work that passes through the host, and its counts.
#pragma once

#include <string>

#include "core/device/backend.hpp"
#include "core/registry/table.hpp"

namespace opyard::core {

// One call's passage through the host. While it lives, the thread's copies count as the call's.
class HostPassage {
 public:
  // For a call that has come to a fallback among the candidates at `entry`. Throws if the policy
  // denies it.
  HostPassage(const DeviceSlot& slot, const Table& table, int entry, const oy_value* arguments);
  HostPassage(const HostPassage&) = delete;
  HostPassage& operator=(const HostPassage&) = delete;
  ~HostPassage();

 private:
  Backend* backend_;  // null if it does not count
  const std::string& op_;
  const CopyCounts before_ = copies_of_this_thread();
};

// For work that a caller does on the CPU by itself. Throws if the policy denies its calls.
void count_foreign_fallback(const DeviceSlot& slot, const std::string& op,
                            const FallbackCounts& counts);

// While it lives, this thread's work may pass through the host, and is not counted. It is for work
// that is done once, as when a program is loaded.
class OneTimeWork {
 public:
  OneTimeWork() noexcept;
  OneTimeWork(const OneTimeWork&) = delete;
  OneTimeWork& operator=(const OneTimeWork&) = delete;
  ~OneTimeWork();

 private:
  bool was_on_;
};

}  // namespace opyard::core
