// The manifest's `cpu_fallback`, applied to all work that passes through the host, and its counts.
#pragma once

#include <functional>
#include <string>

#include "core/device/backend.hpp"
#include "core/registry/table.hpp"

namespace opyard::core {

// One call's passage through the host. While it lives, the thread's copies count as the call's.
class HostPassage {
 public:
  // Throws if the policy denies it. `lack` says why the device does not serve the call.
  HostPassage(const DeviceSlot& slot, const std::string& op, bool after_decline,
              const std::function<std::string()>& lack);
  // For a call that has come to a fallback among the candidates at `entry`.
  HostPassage(const DeviceSlot& slot, const Table& table, int entry);
  HostPassage(const HostPassage&) = delete;
  HostPassage& operator=(const HostPassage&) = delete;
  ~HostPassage();

 private:
  Backend* backend_;  // null if it does not count
  const std::string& op_;
  const CopyCounts before_ = copies_of_this_thread();
};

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
