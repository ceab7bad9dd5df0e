// Keeps a thread that is woken from taking the processor from the one that woke it.
#pragma once

#include <sys/types.h>

#include <vector>

namespace opyard::cli::conform {

// On a busy machine, a driver's thread would otherwise finish each job the moment that it is
// enqueued, and no later call could overtake one. It holds for all threads of the process.
class HeadStart {
 public:
  HeadStart();
  HeadStart(const HeadStart&) = delete;
  HeadStart& operator=(const HeadStart&) = delete;
  ~HeadStart();

 private:
  std::vector<pid_t> threads_;  // those whose policy it has changed
};

}  // namespace opyard::cli::conform
