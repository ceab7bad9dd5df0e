#pragma once

#include <cfenv>

namespace opyard::core {

// Puts this thread's rounding, traps, precision and treatment of subnormals back as they were. A
// library that was linked with -Ofast or -mpc32 changes them as soon as it is loaded.
class KeptFloatMode {
 public:
  KeptFloatMode() noexcept { std::fegetenv(&before_); }
  KeptFloatMode(const KeptFloatMode&) = delete;
  KeptFloatMode& operator=(const KeptFloatMode&) = delete;
  ~KeptFloatMode() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_{};
};

}  // namespace opyard::core
