// OpenMP keeps a pool of threads for each thread that has led a team. In a forked child, the thread
// that forked still has its pool, whoever made it, but not the threads, and would wait for them for
// ever. So a new thread, its deputy, leads its teams.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

namespace opyard::cpu {

// True also if the plugin was loaded only after the fork.
bool came_through_fork();

class Deputy {
 public:
  // For a thread that came through a fork. Null if no thread can be started.
  static Deputy* of_this_thread();

  // Runs `job` on the deputy and `meanwhile` on the caller, and waits for both. Neither may throw.
  void run(const std::function<void()>& job, const std::function<void()>& meanwhile);

 private:
  void serve();

  const std::function<void()>* job_ = nullptr;
  std::atomic<uint32_t> is_busy_{0};
};

}  // namespace opyard::cpu
