#include "process.hpp"

#include <unistd.h>

#include <atomic>
#include <opyard/cxx/error.hpp>

namespace opyard::opencl {
namespace {

std::atomic<pid_t> process_with_opencl{0};

}  // namespace

void watch_for_forks() {
  pid_t none = 0;
  process_with_opencl.compare_exchange_strong(none, getpid());
}

bool is_forked_child() noexcept {
  const pid_t starter = process_with_opencl;
  return starter != 0 && starter != getpid();
}

void refuse_in_forked_child() {
  if (!is_forked_child()) return;
  throw Error(OY_KERNEL_FAILED,
              "this process was forked after OpenCL had started, and OpenCL does not work in such "
              "a child. Fork before the first use of the device, or spawn the process instead (in "
              "Python, with multiprocessing's start method \"spawn\")");
}

}  // namespace opyard::opencl
