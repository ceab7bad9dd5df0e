#include "cpu/team.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <string_view>
#include <vector>

#include "cpu/deputy.hpp"
#include "cpu/headroom.hpp"

namespace opyard::cpu {
namespace {

struct TeamHistory {
  int largest = 1;
  int latest = 1;  // OpenMP ends the threads that a smaller team leaves over
  bool is_in_part = false;
};
thread_local TeamHistory history;

// Of OpenMP's threads, or 0 for the default. The variables count in kibibytes unless they name a
// unit.
size_t openmp_stack_bytes() {
  const char* text = std::getenv("OMP_STACKSIZE");
  if (text == nullptr) text = std::getenv("GOMP_STACKSIZE");
  if (text == nullptr) return 0;
  char* unit = nullptr;
  const size_t number = std::strtoull(text, &unit, 10);
  while (*unit == ' ') ++unit;
  const size_t power = std::string_view("bkmg").find(static_cast<char>(std::tolower(*unit)));
  return number << (10 * (power == std::string_view::npos ? 1 : power));
}

// How many of that many more threads can run at once, with some memory to spare.
int count_startable(int wanted) {
  std::vector<pthread_t> started;
  started.reserve(wanted);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (const size_t bytes = openmp_stack_bytes()) pthread_attr_setstacksize(&attributes, bytes);
  std::mutex finish;
  const auto wait = [](void* mutex) -> void* {
    const std::lock_guard passing(*static_cast<std::mutex*>(mutex));
    return nullptr;
  };
  int count = 0;
  {
    const std::lock_guard holding(finish);
    for (pthread_t thread{}; count < wanted; ++count) {
      if (pthread_create(&thread, &attributes, wait, &finish) != 0) break;
      started.push_back(thread);
      if (!has_room_for(4 * kMebibyte)) break;
    }
  }
  for (const pthread_t thread : started) pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  // The kernel counts a thread for a moment after it has been joined, so a limit is not approached.
  return count == wanted ? count : count / 2;
}

// OpenMP ends the process if it cannot start a thread, so each team that may grow is tried first.
int feasible_size(int wanted) {
  if (wanted <= history.latest) return wanted == 1 ? 1 : history.latest = wanted;
  if (wanted > history.largest || is_memory_limited()) {
    wanted = history.latest + count_startable(wanted - history.latest);
  }
  history.largest = std::max(history.largest, wanted);
  return history.latest = wanted;
}

class FirstError {
 public:
  template <class Work>
  void catch_from(const Work& work) noexcept {
    // This sets up the thread's variables for exceptions, while there is memory for them.
    [[maybe_unused]] const volatile int pending = std::uncaught_exceptions();
    try {
      work();
    } catch (...) {
      if (!has_one_.test_and_set()) error_ = std::current_exception();
    }
  }

  void pass_on() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::atomic_flag has_one_;
  std::exception_ptr error_;
};

void run_part(const std::function<void(int)>& part, int index, FirstError& error) {
  history.is_in_part = true;
  error.catch_from([&] { part(index); });
  history.is_in_part = false;
}

void run_parts(const std::function<void(int)>& part, int first, int end, FirstError& error) {
  // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): the pragma reads it
  const int threads = feasible_size(end - first);
  if (threads == 1) {
    for (int index = first; index < end; ++index) run_part(part, index, error);
    return;
  }
#pragma omp parallel for schedule(static) num_threads(threads)
  for (int index = first; index < end; ++index) run_part(part, index, error);
}

// Sets the calling thread's team size, and then restores it.
class ScopedTeamSize {
 public:
  explicit ScopedTeamSize(int threads) { omp_set_num_threads(threads); }
  ScopedTeamSize(const ScopedTeamSize&) = delete;
  ScopedTeamSize& operator=(const ScopedTeamSize&) = delete;
  ~ScopedTeamSize() { omp_set_num_threads(before_); }

 private:
  int before_ = omp_get_max_threads();
};

void lead_here(int threads, const std::function<void(int)>& work) {
  const int size = feasible_size(threads);
  const ScopedTeamSize team(size);
  if (size > 1) history.latest = 1;  // the work may use any number of them
  work(size);
}

}  // namespace

bool is_in_team() { return history.is_in_part || omp_in_parallel() != 0; }

void run_in_team(int parts, const std::function<void(int)>& part) {
  FirstError error;
  if (!came_through_fork()) {
    run_parts(part, 0, parts, error);
  } else if (Deputy* deputy = Deputy::of_this_thread()) {
    const auto others = [&] { error.catch_from([&] { run_parts(part, 1, parts, error); }); };
    const auto own = [&] { run_part(part, 0, error); };
    deputy->run(std::cref(others), std::cref(own));
  } else {
    for (int index = 0; index < parts; ++index) run_part(part, index, error);
  }
  error.pass_on();
}

void lead_team(int threads, const std::function<void(int)>& work) {
  if (threads == 1 || !came_through_fork()) return lead_here(threads, work);
  Deputy* deputy = Deputy::of_this_thread();
  if (deputy == nullptr) return lead_here(1, work);
  FirstError error;
  const auto job = [&] { error.catch_from([&] { lead_here(threads, work); }); };
  deputy->run(std::cref(job), [] {});
  error.pass_on();
}

}  // namespace opyard::cpu
