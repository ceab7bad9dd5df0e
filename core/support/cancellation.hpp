// Lets the caller of long work, such as a load or a run, stop it.
#pragma once

#include <utility>

#include "core/support/fail.hpp"

namespace opyard::core {

// While it lives, stop_if_cancelled() on this thread asks `should_stop`, which may be null.
class Cancellation {
 public:
  Cancellation(int (*should_stop)(void*), void* context)
      : should_stop_(should_stop),
        context_(context),
        outer_(std::exchange(innermost(), should_stop != nullptr ? this : nullptr)) {}
  Cancellation(const Cancellation&) = delete;
  Cancellation& operator=(const Cancellation&) = delete;
  ~Cancellation() { innermost() = outer_; }

  // Null if nobody can cancel this thread's work.
  static Cancellation* current() { return innermost(); }

  // Once it has thrown it always does, since a trial on the way out may swallow the error.
  void check() {
    is_cancelled_ = is_cancelled_ || should_stop_(context_) != 0;
    if (is_cancelled_) fail(OY_CANCELLED, "the caller has cancelled the work.");
  }

 private:
  static Cancellation*& innermost() {
    thread_local Cancellation* cancellation = nullptr;
    return cancellation;
  }

  int (*should_stop_)(void*);
  void* context_;
  Cancellation* outer_;
  bool is_cancelled_ = false;
};

// Throws OY_CANCELLED if the caller wants to stop. That runs the caller's code, so hold no lock.
inline void stop_if_cancelled() {
  if (Cancellation* cancellation = Cancellation::current()) cancellation->check();
}

}  // namespace opyard::core
