#include "cli/conform/hazards/threads.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <exception>
#include <latch>
#include <mutex>
#include <system_error>
#include <thread>

#include "core/call/fallback_policy.hpp"

namespace opyard::cli::conform {
namespace {

// Programs expect this one at any time, and ignore it by default.
constexpr int kInterruption = SIGURG;
constexpr timespec kPause{.tv_nsec = 20'000};

class Timer {
 public:
  explicit Timer(double seconds)
      : longest_(static_cast<uint64_t>(std::clamp(2 * seconds, 3e-5, 0.01) * 1e9)) {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kInterruption;
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot make a timer");
    }
    current = this;
    arm();
  }
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() {
    current = nullptr;
    timer_delete(timer_);
  }

  static void on_signal(int /*signal*/) {
    Timer* timer = current;
    if (timer == nullptr) return;
    const int error = errno;
    nanosleep(&kPause, nullptr);
    timer->arm();
    errno = error;
  }

 private:
  // The waits grow, so that a thread gets on even where a signal takes longer than the first ones.
  void arm() {
    draws = (draws * 0x5851F42D4C957F2DU) + 1;
    longest_ = std::min<uint64_t>(longest_ + (longest_ / 32), 500'000'000);
    const itimerspec once{
        .it_value = {.tv_nsec = static_cast<long>(1 + ((draws >> 32U) % longest_))}};
    timer_settime(timer_, 0, &once, nullptr);
  }

  static inline constinit thread_local std::atomic<Timer*> current = nullptr;
  static inline constinit thread_local uint64_t draws = 0;

  timer_t timer_{};
  uint64_t longest_;
};

}  // namespace

void race(const std::function<void(size_t)>& body) {
  std::array<std::exception_ptr, kRacingThreads> thrown;
  {
    std::latch ready(kRacingThreads);
    std::array<std::jthread, kRacingThreads> threads;
    for (size_t i = 0; i < kRacingThreads; ++i) {
      threads.at(i) = std::jthread([&, i] {
        const core::OneTimeWork may_pass_through_the_host;
        ready.arrive_and_wait();
        try {
          body(i);
        } catch (...) {
          thrown.at(i) = std::current_exception();
        }
      });
    }
  }
  for (const std::exception_ptr& each : thrown) {
    if (each) std::rethrow_exception(each);
  }
}

void run_with_interruptions(double seconds, const std::function<void()>& body) {
  static std::once_flag installed;
  std::call_once(installed, [] {
    struct sigaction action{};
    action.sa_handler = Timer::on_signal;
    action.sa_flags = SA_RESTART;
    sigaction(kInterruption, &action, nullptr);
  });
  const Timer timer(seconds);
  body();
}

}  // namespace opyard::cli::conform
