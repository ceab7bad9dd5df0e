#include "cpu/deputy.hpp"

#include <unistd.h>

#include <chrono>
#include <exception>
#include <fstream>
#include <memory>
#include <sstream>
#include <string>
#include <thread>

#include "cpu/headroom.hpp"

namespace opyard::cpu {
namespace {

// The kernel marks a process that has not run exec() since its fork. Where it does not tell, as
// without /proc or in a sandbox that gives zeros, the safe answer is yes.
bool may_be_forked() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line, '\0');
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string skipped;
  for (int i = 0; i < 6; ++i) fields >> skipped;
  unsigned flags = 0;
  uint64_t page_faults = 0;
  fields >> flags >> page_faults;
  return page_faults == 0 || (flags & kForkedWithoutExec) != 0;
}

const pid_t kLoadingProcess = getpid();
const bool kWasLoadedAfterFork = may_be_forked();

// What a thread has found out, which holds until it finds itself in another process.
struct Descent {
  pid_t process = 0;
  bool came_through_fork = false;
  Deputy* deputy = nullptr;  // it lasts as long as the process
};

Descent& descent() {
  thread_local Descent known;
  const pid_t process = getpid();
  if (known.process != process) {
    known = {process, gettid() == process && (process != kLoadingProcess || kWasLoadedAfterFork)};
  }
  return known;
}

// A model's parallel regions follow each other closely, and waking from sleep takes longer.
void wait_while(const std::atomic<uint32_t>& flag, uint32_t value) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point bedtime = Clock::now() + std::chrono::microseconds(200);
  while (flag == value && Clock::now() < bedtime) std::this_thread::yield();
  flag.wait(value);
}

}  // namespace

bool came_through_fork() { return descent().came_through_fork; }

Deputy* Deputy::of_this_thread() {
  Deputy*& deputy = descent().deputy;
  if (deputy != nullptr) return deputy;
  // Beside its stack, a thread needs memory for its variables, or the C library ends the process.
  if (!has_room_for(32 * kMebibyte)) return nullptr;
  try {
    auto made = std::make_unique<Deputy>();
    std::thread(&Deputy::serve, made.get()).detach();
    return deputy = made.release();
  } catch (const std::exception&) {
    return nullptr;
  }
}

void Deputy::run(const std::function<void()>& job, const std::function<void()>& meanwhile) {
  job_ = &job;
  is_busy_ = 1;
  is_busy_.notify_all();
  meanwhile();
  wait_while(is_busy_, 1);
}

void Deputy::serve() {
  for (;;) {
    wait_while(is_busy_, 0);
    (*job_)();
    is_busy_ = 0;
    is_busy_.notify_all();
  }
}

}  // namespace opyard::cpu
