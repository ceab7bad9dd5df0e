// Lets the host see what a running kernel does: the operators that it calls, the tensors that it
// makes itself, and the reads that it reports. It does not see what those operators do in turn.
// A kernel is watched in a call that needs a gradient, and to show a delegate its insides.
#pragma once

#include <opyard/plugin.h>

#include <atomic>
#include <cstdint>
#include <functional>

namespace opyard::core {

struct Table;
struct ThreadState;

// While the process has no watch, nobody need look for a thread's.
alignas(64) inline constinit std::atomic<uint32_t> live_watches{0};

struct WatchedCall {
  const Table& table;
  const oy_value* arguments;
  oy_value* results;
  bool is_redispatch;
};

// Watches this thread for as long as it lives.
class KernelWatch {
 public:
  explicit KernelWatch(oy_runtime* runtime);
  KernelWatch(const KernelWatch&) = delete;
  KernelWatch& operator=(const KernelWatch&) = delete;
  virtual ~KernelWatch();

  // Null unless the innermost kernel on this thread is watched.
  static KernelWatch* current() noexcept {
    return live_watches.load(std::memory_order_relaxed) != 0 ? innermost() : nullptr;
  }

  // The kernel calls an operator, which `run` does.
  virtual oy_error* on_call(const WatchedCall& call, const std::function<oy_error*()>& run) = 0;
  virtual void on_read(const oy_tensor* tensor) = 0;
  virtual void on_access() noexcept {}
  // It would have reached into a tensor, had that not been fake.
  virtual void on_access_to_fake() noexcept {}
  virtual void on_new_tensor(const oy_tensor* /*tensor*/) {}

 protected:
  oy_error* unwatched(const std::function<oy_error*()>& run) const;
  bool is_recording() const;

 private:
  class Switch {
   public:
    Switch(ThreadState& thread, KernelWatch* watch) noexcept;
    Switch(const Switch&) = delete;
    Switch& operator=(const Switch&) = delete;
    ~Switch();

   private:
    ThreadState& thread_;
    KernelWatch* outer_;
    bool was_watched_;
  };

  static KernelWatch* innermost() noexcept;

  ThreadState& thread_;
  Switch switch_;
};

// For each way in which the host gives a kernel a new tensor without an operator.
inline void note_new_tensor(const oy_tensor* tensor) {
  if (KernelWatch* watch = KernelWatch::current()) [[unlikely]] {
    watch->on_new_tensor(tensor);
  }
}

}  // namespace opyard::core
