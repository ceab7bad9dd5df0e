#include "core/abstract/mode_scope.hpp"

#include <utility>

#include "core/abstract/mode.hpp"
#include "core/registry/runtime.hpp"
#include "core/support/fail.hpp"

namespace opyard::core {
namespace {

// Each call reads the included keys anyway, so the trait costs those in no mode nothing.
oy_fake_mode* exchange_mode(ThreadState& thread, oy_fake_mode* after) noexcept {
  thread.keys.included = (thread.keys.included & ~kFake) | (after != nullptr ? kFake : 0);
  return std::exchange(thread.fake_mode, after);
}

}  // namespace

oy_fake_mode* thread_mode(oy_runtime* runtime) {
  return has_live_modes() ? Runtime::from(runtime).this_thread().fake_mode : nullptr;
}

oy_fake_mode* swap_mode(oy_runtime* runtime, oy_fake_mode* after) {
  if (after != nullptr && after->runtime != runtime) {
    fail(OY_INVALID_ARGUMENT, "this fake mode belongs to another runtime.");
  }
  oy_fake_mode* before = exchange_mode(Runtime::from(runtime).this_thread(), after);
  retain_mode(after);
  release_mode(before);
  return before;
}

void ModeScope::enter() {
  thread_ = &Runtime::from(mode_->runtime).this_thread();
  before_ = exchange_mode(*thread_, mode_);
  retain_mode(mode_);  // for the thread, which may be put in another mode meanwhile
  retain_mode(mode_);
}

void ModeScope::leave() noexcept {
  release_mode(exchange_mode(*thread_, before_));
  release_mode(mode_);
}

}  // namespace opyard::core
