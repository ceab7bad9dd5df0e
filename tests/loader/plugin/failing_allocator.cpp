#include "tests/loader/plugin/failing_allocator.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace {

// The program has one thread.
bool is_armed = false;
bool fails_for_good = false;
int64_t until_failure = 0;
int64_t live = 0;

void* try_allocate(size_t bytes, std::align_val_t alignment = {}) noexcept {
  if (is_armed) {
    --until_failure;
    if (until_failure == 0 || (until_failure < 0 && fails_for_good)) return nullptr;
  }
  void* block = nullptr;
  const size_t boundary = std::max(static_cast<size_t>(alignment), alignof(std::max_align_t));
  if (posix_memalign(&block, boundary, std::max<size_t>(bytes, 1)) != 0) return nullptr;
  ++live;
  return block;
}

void* allocate(size_t bytes, std::align_val_t alignment = {}) {
  if (void* block = try_allocate(bytes, alignment)) return block;
  throw std::bad_alloc();
}

void release(void* block) noexcept {
  live -= block != nullptr ? 1 : 0;
  std::free(block);
}

}  // namespace

// A sanitizer has its own of each form, so none can be left to forward to another.
void* operator new(size_t bytes) { return allocate(bytes); }
void* operator new[](size_t bytes) { return allocate(bytes); }
void* operator new(size_t bytes, std::align_val_t alignment) { return allocate(bytes, alignment); }
void* operator new(size_t bytes, const std::nothrow_t&) noexcept { return try_allocate(bytes); }
void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, size_t) noexcept { release(block); }
void operator delete[](void* block) noexcept { release(block); }
void operator delete[](void* block, size_t) noexcept { release(block); }
void operator delete(void* block, std::align_val_t) noexcept { release(block); }
void operator delete(void* block, size_t, std::align_val_t) noexcept { release(block); }

namespace opyard::test {

FailingAllocations::FailingAllocations(int64_t n, bool for_good) {
  until_failure = n;
  fails_for_good = for_good;
  is_armed = true;
}

FailingAllocations::~FailingAllocations() { is_armed = false; }

bool FailingAllocations::has_failed() { return until_failure <= 0; }

int64_t live_blocks() { return live; }

}  // namespace opyard::test
