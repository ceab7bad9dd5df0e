#include "cuda/process.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "common/fail.hpp"

namespace opyard::cuda {
namespace {

enum class State { Running, Forked, Exiting };

// A fact about the process, so all runtimes share it.
std::atomic<State> state = State::Running;

}  // namespace

void watch_process() {
  static const int fork_status = pthread_atfork(nullptr, nullptr, [] { state = State::Forked; });
  if (fork_status != 0 || std::atexit([] { state = State::Exiting; }) != 0) throw std::bad_alloc();
}

bool may_use_cuda() noexcept { return state.load(std::memory_order_relaxed) == State::Running; }

void require_cuda() {
  if (may_use_cuda()) [[likely]] {
    return;
  }
  if (state == State::Forked) {
    common::fail(OY_KERNEL_FAILED,
                 "this process was forked after CUDA had started, and CUDA does not work in such a "
                 "child. Fork before the first use of the GPU, or spawn the process instead (in "
                 "Python, with multiprocessing's start method \"spawn\")");
  }
  common::fail(OY_KERNEL_FAILED,
               "the process is exiting, and CUDA is shutting down. Finish all work on the GPU "
               "before main() returns");
}

}  // namespace opyard::cuda
