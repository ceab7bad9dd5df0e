// Replaces operator new for the whole test program, and so for libopyard.so too.
#pragma once

#include <cstdint>

namespace opyard::test {

// While it lives, the n-th allocation from now fails, and with `for_good` all later ones too.
class FailingAllocations {
 public:
  FailingAllocations(int64_t n, bool for_good);
  FailingAllocations(const FailingAllocations&) = delete;
  FailingAllocations& operator=(const FailingAllocations&) = delete;
  ~FailingAllocations();

  static bool has_failed();
};

// Those that have been allocated and not freed.
int64_t live_blocks();

}  // namespace opyard::test
