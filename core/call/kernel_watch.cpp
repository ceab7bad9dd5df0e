#include "core/call/kernel_watch.hpp"

#include <utility>

#include "core/registry/runtime.hpp"
#include "core/tensor/traits.hpp"

namespace opyard::core {
namespace {

constinit thread_local KernelWatch* innermost_watch = nullptr;

// The trait turns each call away from the fast path, which so needs no test for a watch.
void set_watched(ThreadState& thread, bool is_watched) {
  thread.keys.included = (thread.keys.included & ~kWatched) | (is_watched ? kWatched : 0);
}

}  // namespace

KernelWatch::Switch::Switch(ThreadState& thread, KernelWatch* watch) noexcept
    : thread_(thread),
      outer_(std::exchange(innermost_watch, watch)),
      was_watched_((thread.keys.included & kWatched) != 0) {
  set_watched(thread_, watch != nullptr);
}

KernelWatch::Switch::~Switch() {
  innermost_watch = outer_;
  set_watched(thread_, was_watched_);
}

KernelWatch::KernelWatch(oy_runtime* runtime)
    : thread_(Runtime::from(runtime).this_thread()), switch_(thread_, this) {
  live_watches.fetch_add(1, std::memory_order_relaxed);
}

KernelWatch::~KernelWatch() { live_watches.fetch_sub(1, std::memory_order_relaxed); }

KernelWatch* KernelWatch::innermost() noexcept { return innermost_watch; }

oy_error* KernelWatch::unwatched(const std::function<oy_error*()>& run) const {
  const Switch off(thread_, nullptr);
  return run();
}

bool KernelWatch::is_recording() const { return (thread_.keys.excluded & bit(kAutogradSlot)) == 0; }

}  // namespace opyard::core
