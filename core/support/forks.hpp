// Locks that a fork may come upon at any moment. The child has only the thread that forked, so it
// would wait for ever for a std::mutex that another held, or find that thread's work half done.
//
// A fork therefore waits until no other thread holds a Mutex or a ForkDelay, and the child takes
// over each lock that a thread it lacks still holds. The wait ends after some seconds, since the
// code of a plugin may itself be waiting for the forking thread.
#pragma once

#include <atomic>
#include <cstdint>

namespace opyard::core {

// Never 0. Unlike a pthread_t, it is not used again, even in a forked child.
using ThreadId = uint64_t;
ThreadId this_thread_id() noexcept;

// A recursive lock that forks do not wait for. It is for taking turns at what may last long, or
// need Python's GIL, and what it guards must be usable wherever its holder stops.
class TurnMutex {
 public:
  void lock() noexcept;
  void unlock() noexcept;
  bool is_held_by_this_thread() const noexcept;
  // Fails also for the thread that holds it.
  bool try_lock() noexcept;

 private:
  std::atomic<uint64_t> word_{0};  // twice the holder, plus 1 if a thread may be waiting
  uint32_t depth_ = 0;
};

// A recursive lock for brief work on data. Its holder takes no TurnMutex and no ForkDelay.
class Mutex {
 public:
  void lock() noexcept;
  void unlock() noexcept;

 private:
  TurnMutex turn_;
};

// Keeps other threads from forking while a plugin is mapped, opened or closed. The dynamic linker
// and the plugin have locks and static variables of their own.
class ForkDelay {
 public:
  ForkDelay() noexcept;
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

}  // namespace opyard::core
