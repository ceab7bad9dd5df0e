#pragma once

namespace opyard::loader {

// Marks this thread as inside a program's log sink. It then holds a log's lock, which another
// thread's change of plugins may be waiting for, so it must not wait for that change. That holds
// across runtimes too: the sinks of two could each ask to change the other.
class LogSinkScope {
 public:
  LogSinkScope() { ++depth_; }
  LogSinkScope(const LogSinkScope&) = delete;
  LogSinkScope& operator=(const LogSinkScope&) = delete;
  ~LogSinkScope() { --depth_; }

  static bool is_entered() { return depth_ > 0; }

 private:
  static inline constinit thread_local int depth_ = 0;
};

}  // namespace opyard::loader
