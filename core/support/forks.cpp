#include "core/support/forks.hpp"

#include <pthread.h>

#include <chrono>
#include <thread>

namespace opyard::core {
namespace {

// Any number of threads may be inside, unless a fork has closed it. A thread's `depth` counts its
// nested entries, of which only the first can wait, so the order of locks does not matter to it.
class ForkGate {
 public:
  void enter(int& depth) noexcept {
    if (depth++ > 0) return;
    for (;;) {
      ++inside_;
      const int forks = forks_;
      if (forks == 0) return;
      --inside_;
      forks_.wait(forks);
    }
  }

  void leave(int& depth) noexcept {
    if (--depth == 0) --inside_;
  }

  // The forking thread itself may go in and out, for other libraries' fork handlers.
  void close(int& depth) noexcept {
    using Clock = std::chrono::steady_clock;
    const int own = depth++ > 0 ? 1 : 0;
    ++forks_;
    const Clock::time_point deadline = Clock::now() + kPatience;
    while (inside_ > own && Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }

  void open_in_parent(int& depth) noexcept {
    --depth;
    --forks_;
    forks_.notify_all();
  }

  void open_in_child(int& depth) noexcept {
    inside_ = --depth > 0 ? 1 : 0;
    forks_ = 0;
  }

 private:
  static constexpr std::chrono::seconds kPatience{5};

  std::atomic<int> inside_{0};
  std::atomic<int> forks_{0};
};

// There are two, because a plugin's open() may wait for a thread that needs a Mutex.
constinit ForkGate delays;
constinit ForkGate mutexes;

struct ThreadLocks {
  ThreadId id = 0;
  int delay_depth = 0;
  int mutex_depth = 0;
};
constinit thread_local ThreadLocks own_locks;

constinit std::atomic<ThreadId> last_thread{0};
// Of the threads up to this one, the process has only the one that forked it.
constinit std::atomic<ThreadId> last_thread_of_parent{0};
constinit std::atomic<ThreadId> forking_thread{0};

bool is_left_behind(ThreadId thread) {
  return thread <= last_thread_of_parent && thread != forking_thread;
}

void before_fork() {
  delays.close(own_locks.delay_depth);
  mutexes.close(own_locks.mutex_depth);
}

void after_fork_in_parent() {
  mutexes.open_in_parent(own_locks.mutex_depth);
  delays.open_in_parent(own_locks.delay_depth);
}

void after_fork_in_child() {
  forking_thread = own_locks.id;
  last_thread_of_parent = last_thread.load();
  mutexes.open_in_child(own_locks.mutex_depth);
  delays.open_in_child(own_locks.delay_depth);
}

// Before any other constructor, so that the child's other handlers can take locks.
[[gnu::constructor(101)]] void install_fork_handlers() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

constexpr uint64_t kHasWaiters = 1;

}  // namespace

ThreadId this_thread_id() noexcept {
  ThreadId& id = own_locks.id;
  if (id == 0) id = ++last_thread;
  return id;
}

void TurnMutex::lock() noexcept {
  const ThreadId self = this_thread_id();
  for (uint64_t seen = word_.load(std::memory_order_relaxed);;) {
    const ThreadId holder = seen / 2;
    if (holder == self) {
      ++depth_;
      return;
    }
    if (holder == 0 || is_left_behind(holder)) {
      if (!word_.compare_exchange_weak(seen, self * 2)) continue;
      depth_ = 1;
      return;
    }
    if (word_.compare_exchange_weak(seen, seen | kHasWaiters)) {
      word_.wait(seen | kHasWaiters);
      seen = word_.load(std::memory_order_relaxed);
    }
  }
}

bool TurnMutex::try_lock() noexcept {
  uint64_t seen = word_.load(std::memory_order_relaxed);
  if (seen != 0 && !is_left_behind(seen / 2)) return false;
  if (!word_.compare_exchange_strong(seen, this_thread_id() * 2)) return false;
  depth_ = 1;
  return true;
}

void TurnMutex::unlock() noexcept {
  if (--depth_ == 0 && (word_.exchange(0) & kHasWaiters) != 0) word_.notify_all();
}

bool TurnMutex::is_held_by_this_thread() const noexcept {
  return word_.load(std::memory_order_relaxed) / 2 == this_thread_id();
}

void Mutex::lock() noexcept {
  mutexes.enter(own_locks.mutex_depth);
  turn_.lock();
}

void Mutex::unlock() noexcept {
  turn_.unlock();
  mutexes.leave(own_locks.mutex_depth);
}

ForkDelay::ForkDelay() noexcept { delays.enter(own_locks.delay_depth); }

ForkDelay::~ForkDelay() { delays.leave(own_locks.delay_depth); }

}  // namespace opyard::core
