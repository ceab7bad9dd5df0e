#include "cpu/onednn_permit.hpp"

#include <pthread.h>

#include <atomic>
#include <utility>

#include "cpu/headroom.hpp"

namespace opyard::cpu::onednn {
namespace {

// For the code that it compiles, which is about 20 MiB at the first product.
constexpr size_t kBytesForCode = 64 * kMebibyte;
// For a stack, buffers of packed operands, and the heap that malloc reserves for a new thread.
constexpr size_t kBytesForThread = 128 * kMebibyte;

std::atomic<int> live_permits{0};
std::atomic<size_t> promised_bytes{0};
std::atomic<bool> was_interrupted_by_fork{false};

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] {
    if (live_permits > 0) was_interrupted_by_fork = true;
  });
}

}  // namespace

Permit::Permit(int threads, size_t bytes) : threads_(was_interrupted_by_fork ? 0 : threads) {
  ++live_permits;
  if (!is_memory_limited()) return;
  for (; threads_ > 0; threads_ /= 2) {
    promised_ = bytes + kBytesForCode + kBytesForThread * static_cast<size_t>(threads_);
    const size_t all_promised = promised_bytes += promised_;
    if (has_room_for(all_promised)) return;
    promised_bytes -= std::exchange(promised_, 0);
  }
}

Permit::~Permit() {
  promised_bytes -= promised_;
  --live_permits;
}

bool Permit::leaves_room_after(size_t bytes) const {
  return promised_ == 0 || has_room_for(promised_bytes + bytes);
}

}  // namespace opyard::cpu::onednn
