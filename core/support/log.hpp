#pragma once

#include <opyard/plugin.h>

#include <functional>
#include <mutex>
#include <string>
#include <utility>

#include "core/support/forks.hpp"

namespace opyard::core {

// Hands a runtime's messages to its sink, one at a time.
class Log {
 public:
  using Sink = std::function<void(oy_log_level, const std::string&)>;

  explicit Log(Sink sink) : sink_(std::move(sink)) {}

  void write(oy_log_level level, const std::string& message) {
    const std::lock_guard lock(mutex_);
    if (sink_) sink_(level, message);
  }

 private:
  TurnMutex mutex_;  // a sink may call back into the runtime
  Sink sink_;
};

}  // namespace opyard::core
