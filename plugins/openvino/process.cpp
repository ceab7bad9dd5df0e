#include "process.hpp"

#include <pthread.h>

#include <atomic>
#include <opyard/cxx/error.hpp>

namespace opyard::openvino {
namespace {

std::atomic<bool> has_started{false};
std::atomic<bool> has_been_forked{false};

// A run asks each time, and getpid() would be a system call.
[[maybe_unused]] const int kWatchForForks =
    pthread_atfork(nullptr, nullptr, [] { has_been_forked = has_started.load(); });

}  // namespace

bool is_forked_child() noexcept { return has_been_forked; }

void claim_process() {
  if (!has_been_forked) {
    has_started = true;
    return;
  }
  throw Error(OY_NOT_IMPLEMENTED,
              "this process was forked after OpenVINO had started, and OpenVINO does not work in "
              "such a child. Fork before the first program is loaded, or spawn the process instead "
              "(in Python, with multiprocessing's start method \"spawn\")");
}

}  // namespace opyard::openvino
