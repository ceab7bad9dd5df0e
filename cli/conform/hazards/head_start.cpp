#include "cli/conform/hazards/head_start.hpp"

#include <sched.h>

#include <filesystem>
#include <string>

namespace opyard::cli::conform {
namespace {

bool change_policy(pid_t thread, int from, int to) {
  const sched_param parameters{};
  return sched_getscheduler(thread) == from && sched_setscheduler(thread, to, &parameters) == 0;
}

}  // namespace

// Where the system refuses, the checks only become less likely to find a mistake.
HeadStart::HeadStart() {
  std::error_code ignored;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    const pid_t thread = std::stoi(task.path().filename());
    if (change_policy(thread, SCHED_OTHER, SCHED_BATCH)) threads_.push_back(thread);
  }
}

HeadStart::~HeadStart() {
  for (const pid_t thread : threads_) change_policy(thread, SCHED_BATCH, SCHED_OTHER);
}

}  // namespace opyard::cli::conform
