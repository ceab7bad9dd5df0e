// One runtime's state for each thread, and the epochs that let tables change under running calls.
//
// A call records the current epoch in its thread's own cache line before it reads a table. A writer
// publishes a new table, stamps the old one with the epoch and advances it, and frees the old one
// once every running call began in a later epoch. The writer pays for the memory barrier between a
// call's store and its load, through membarrier(2), so the call needs none.
#pragma once

#include <opyard/device.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "core/registry/lane.hpp"
#include "core/support/forks.hpp"
#include "core/tensor/version_counter.hpp"

namespace opyard::core {

using Epoch = uint64_t;

class RunningDevice;
struct DeviceSlot;
struct Offer;
struct Table;

// A kernel that is running on an added device.
struct DeviceKernel {
  const Table* table = nullptr;  // null for none
  Traits key = 0;
};

// The device type that a thread last looked up. It saves the registry's lock until the keys change.
struct FoundDevice {
  uint64_t layouts = 0;
  int32_t type = OY_DEVICE_CPU;
  std::weak_ptr<const DeviceSlot> slot;
};

// Which of a stream's failures concern one thread. Both numbers count those of the whole device.
struct StreamAccount {
  static constexpr uint64_t kIdle = UINT64_MAX;

  uint64_t stream = 0;
  uint64_t working_since = kIdle;  // when it first enqueued work after its last wait
  uint64_t heard = 0;
};

struct alignas(128) ThreadState {
  static constexpr Epoch kIdle = 0;

  bool is_in_call() const noexcept { return entered.load(std::memory_order_relaxed) != kIdle; }
  void begin_call(Epoch now) noexcept {
    entered.store(now, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  void end_call() noexcept { entered.store(kIdle, std::memory_order_release); }

  std::atomic<uintptr_t> thread{0};
  std::atomic<Epoch> entered{kIdle};  // when its outermost call began
  oy_thread_keys keys{};
  const RunningDevice* running = nullptr;  // the innermost
  DeviceKernel outermost_kernel;           // it encloses those, and is quicker to note
  Lane lane;
  Offer* offer = nullptr;             // of its innermost call_into()
  bool in_inference_mode = false;     // it counts only while the Autograd key is excluded
  std::vector<oy_stream*> streams;    // those selected, at most one for each device
  oy_fake_mode* fake_mode = nullptr;  // it holds a reference
  std::vector<StreamAccount> stream_accounts;
  FoundDevice found_device;
};

enum class Barrier { BestAvailable, FenceInEachCall };

class Threads {
 public:
  explicit Threads(Barrier barrier);
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads();

  // This thread's state, if it is in the place that its thread pointer hashes to. That is quicker
  // than thread-local storage in a shared library, and apart for each runtime.
  ThreadState* at_home() noexcept {
    const uintptr_t thread = this_thread();
    ThreadState& home = home_of(thread);
    return home.thread.load(std::memory_order_relaxed) == thread ? &home : nullptr;
  }

  // This thread's state wherever it is. Only a thread's first use locks and allocates.
  // `lifetime` owns this object, and lets a thread that ends later see that it is gone.
  ThreadState& find_or_join(const std::weak_ptr<const void>& lifetime) {
    ThreadState* home = at_home();
    return home != nullptr ? *home : find_elsewhere(lifetime);
  }

  // In every runtime that it has used.
  static void close_lanes_of_this_thread();

  Epoch now() const noexcept { return epoch_.load(std::memory_order_acquire); }

  // Ends the current epoch and returns it.
  Epoch advance() noexcept { return epoch_.fetch_add(1, std::memory_order_acq_rel); }

  // No running call can see what was retired before this epoch.
  Epoch oldest_in_use();

  // Without membarrier(2) no thread is ever at home, and each call fences for itself.
  bool calls_must_fence() const noexcept { return calls_must_fence_; }

 private:
  friend class Forks;
  friend class Memberships;
  static constexpr size_t kHomes = 256;

  static uintptr_t this_thread() noexcept { return thread_pointer(); }

  // Stacks lie at even distances. This factor keeps 64 of them apart, for each common stack size.
  ThreadState& home_of(uintptr_t thread) noexcept {
    return homes_[(static_cast<uint32_t>(thread) * 0x7FEB352DU) >> 24U];
  }

  ThreadState& find_elsewhere(const std::weak_ptr<const void>& lifetime);
  ThreadState& join();
  void leave(ThreadState& state);

  std::array<ThreadState, kHomes> homes_;
  alignas(64) std::atomic<Epoch> epoch_{1};
  bool calls_must_fence_;
  alignas(64) Mutex mutex_;
  std::vector<ThreadState*> members_;
  std::list<ThreadState> homeless_;
};

// Marks the thread as being in a call. The calls nested in it need no mark of their own.
class OutermostCall {
 public:
  OutermostCall(const Threads& threads, ThreadState& state) noexcept : state_(state) {
    state.begin_call(threads.now());
  }
  OutermostCall(const OutermostCall&) = delete;
  OutermostCall& operator=(const OutermostCall&) = delete;
  ~OutermostCall() { state_.end_call(); }

 private:
  ThreadState& state_;
};

}  // namespace opyard::core
