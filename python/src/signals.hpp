// Ctrl-C during long work in the runtime.
#pragma once

#include <cstdint>
#include <exception>

#include "python/src/errors.hpp"

namespace opyard::python {

// On the main thread, runs Python's signal handlers when the runtime asks whether to stop. It hears
// of a signal through Python's wakeup descriptor, so it need not take the GIL to look for one.
//
// Setting that descriptor takes a microsecond. So work that was brief the last time starts without,
// and takes the GIL once for it if it turns out to be long.
class SignalWatch {
 public:
  // Both need the GIL. `was_brief` is read here, and set at the end. Throws what the handler of a
  // signal that has already come raises.
  SignalWatch(oy_runtime* runtime, bool& was_brief);
  SignalWatch(const SignalWatch&) = delete;
  ~SignalWatch();

  // For oy_program_options and oy_run_options.
  template <class Options>
  void attach(Options& options) {
    options.should_stop = is_on_main_thread_ ? should_stop : nullptr;
    options.stop_context = this;
  }

  // As run_released(), but what a handler has raised takes the place of the outcome.
  template <class Body>
  void run(const Body& body) {
    run_released([&] {
      oy_error* outcome = body();
      if (!raised_ || outcome == nullptr) return outcome;
      host->error_free(outcome);
      return static_cast<oy_error*>(nullptr);
    });
    if (raised_) std::rethrow_exception(raised_);
  }

 private:
  static int should_stop(void* self) noexcept;

  bool run_handlers();

  oy_runtime* runtime_;
  oy_thread_keys callers_keys_{};
  bool& was_brief_;
  bool is_on_main_thread_;
  bool is_listening_ = false;
  int64_t start_ = 0;  // in nanoseconds
  int64_t next_look_ = 0;
  std::exception_ptr raised_;
};

// To be run once, at import.
void prepare_signal_watches();

}  // namespace opyard::python
