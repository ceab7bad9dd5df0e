#include "python/src/signals.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <optional>
#include <tuple>

namespace opyard::python {
namespace {

// In nanoseconds.
constexpr int64_t kBrief = 1'000'000;
constexpr int64_t kBeforeFirstLook = 50'000'000;
constexpr int64_t kBetweenLooks = 10'000'000;

int64_t time_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return (time.tv_sec * 1'000'000'000) + time.tv_nsec;
}

PyObject* set_wakeup_fd = nullptr;  // that of the module `signal`

// Gives the one before, or nothing if Python refuses.
std::optional<int> exchange_wakeup_fd(int descriptor) {
  const nb::error_scope pending;
  const nb::object before = nb::steal(PyObject_CallFunction(set_wakeup_fd, "i", descriptor));
  if (!before.is_valid()) return std::nullopt;
  return static_cast<int>(PyLong_AsLong(before.ptr()));
}

// Python writes the number of each signal to one descriptor, which only the main thread may set.
// While work is watched, that is a pipe of ours.
class Wakeups {
 public:
  // False if the process has no descriptors left.
  bool borrow() {
    if (borrowers_ == 0) {
      if (pipe_[0] < 0 && pipe2(pipe_.data(), O_NONBLOCK | O_CLOEXEC) != 0) return false;
      const std::optional<int> owner = exchange_wakeup_fd(pipe_[1]);
      if (!owner) return false;
      owner_ = *owner != pipe_[1] ? *owner : -1;  // a handler may have kept ours, and set it later
    }
    ++borrowers_;
    return true;
  }

  void give_back() {
    if (borrowers_ == 0) return;
    if (--borrowers_ > 0) return;
    const std::optional<int> replaced = exchange_wakeup_fd(owner_);
    // The owner may have closed its own, and a handler may have set another.
    if (replaced != pipe_[1]) exchange_wakeup_fd(replaced.value_or(-1));
    drain();
  }

  // A child must not take its parent's signals out of the pipe.
  void leave_to_parent() {
    if (borrowers_ > 0) exchange_wakeup_fd(owner_);
    for (const int end : pipe_) {
      if (end >= 0) close(end);
    }
    *this = {};
  }

  // Says whether a signal has come. The descriptor's owner, such as asyncio, hears of it too.
  bool drain() const {
    std::array<char, 256> numbers{};
    bool has_any = false;
    for (ssize_t count = 0; (count = read(pipe_[0], numbers.data(), numbers.size())) > 0;) {
      if (owner_ >= 0) std::ignore = write(owner_, numbers.data(), count);
      has_any = true;
    }
    return has_any;
  }

 private:
  std::array<int, 2> pipe_ = {-1, -1};
  int owner_ = -1;
  size_t borrowers_ = 0;  // a kernel or a handler may run a program too
};

Wakeups wakeups;
pthread_t main_thread{};

int note_main_thread(void* /*unused*/) {
  main_thread = pthread_self();
  return 0;
}

}  // namespace

SignalWatch::SignalWatch(oy_runtime* runtime, bool& was_brief)
    : runtime_(runtime),
      was_brief_(was_brief),
      is_on_main_thread_(pthread_equal(pthread_self(), main_thread) != 0) {
  if (!is_on_main_thread_) return;
  host->error_free(host->thread_keys(runtime, nullptr, &callers_keys_));
  start_ = time_on(CLOCK_MONOTONIC);
  next_look_ = start_ + (was_brief ? kBeforeFirstLook : kBetweenLooks);
  if (was_brief || run_handlers()) return;
  if (is_listening_) wakeups.give_back();
  std::rethrow_exception(raised_);
}

SignalWatch::~SignalWatch() {
  if (is_listening_) wakeups.give_back();
  if (is_on_main_thread_) was_brief_ = time_on(CLOCK_MONOTONIC) - start_ < kBrief;
}

// Needs the GIL. False if a handler has raised.
bool SignalWatch::run_handlers() {
  is_listening_ = is_listening_ || wakeups.borrow();
  if (surviving_exit(PyErr_CheckSignals) == 0) return true;
  raised_ = std::make_exception_ptr(nb::python_error());
  return false;
}

int SignalWatch::should_stop(void* self) noexcept {
  SignalWatch& watch = *static_cast<SignalWatch*>(self);
  const int64_t now = time_on(CLOCK_MONOTONIC_COARSE);  // a few nanoseconds
  if (now < watch.next_look_) return 0;
  watch.next_look_ = now + kBetweenLooks;
  if (watch.is_listening_ && !wakeups.drain()) return 0;
  const WithGil gil;
  // A handler is the caller's code, so it has the caller's grad mode and not that of the work.
  oy_thread_keys works_keys{};
  host->error_free(host->thread_keys(watch.runtime_, &watch.callers_keys_, &works_keys));
  const bool goes_on = watch.run_handlers();
  host->error_free(host->thread_keys(watch.runtime_, &works_keys, nullptr));
  return goes_on ? 0 : 1;
}

void prepare_signal_watches() {
  set_wakeup_fd = helper("_signal", "set_wakeup_fd").release().ptr();
  Py_AddPendingCall(note_main_thread, nullptr);  // only the main thread makes such calls
  const nb::object in_child = nb::cpp_function([] {
    wakeups.leave_to_parent();
    note_main_thread(nullptr);
  });
  helper("os", "register_at_fork")(nb::arg("after_in_child") = in_child);
}

}  // namespace opyard::python
