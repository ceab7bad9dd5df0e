// Serves one device's tensors in a repeated run from planned memory: one block, or where blocks are
// opaque, a fixed set that the tensors have in turn.
//
// It learns sizes and lifetimes by watching a run, so it also holds what kernels allocate for their
// own work, and no kernel needs to know of it. A plan is only ever a guess: a tensor that is larger
// than planned, or whose place is still in use, is allocated as usual, and the plan is mended.
#pragma once

#include <opyard/device.h>

#include <atomic>
#include <functional>
#include <memory>
#include <opyard/cxx/tensor.hpp>
#include <vector>

#include "core/tensor/placement.hpp"
#include "core/tensor/shelf.hpp"

namespace opyard::core {

// For one thread at a time. Its tensors may go to any thread, and outlive it.
class Arena {
 public:
  // Where its memory is. On an added device it serves one stream, whose work runs in order, so a
  // place is free as soon as the host has dropped its tensor.
  struct Home {
    const oy_stream* stream = nullptr;  // null on cpu
    Packing packing = kCpuPacking;
    std::function<Tensor(size_t bytes)> allocate;
    Shelf* shelf = nullptr;  // null on cpu; `allocate` keeps it alive
  };

  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { take_from_shelf(); }

  // A storage's hold on its place.
  struct Claim;
  static void give_up(void* claim) noexcept;
  struct GiveUp {
    void operator()(Claim* claim) const noexcept { give_up(claim); }
  };
  using Hold = std::unique_ptr<Claim, GiveUp>;
  struct Grant {
    // The tensor's storage then tells the arena when it is gone.
    void give_to(oy_tensor* tensor) noexcept;

    const oy_tensor* block = nullptr;  // null if the tensor has no place; the claim holds it
    size_t offset = 0;
    Hold claim;
  };

  // While it lives, the arena serves this thread.
  class Scope {
   public:
    explicit Scope(Arena* arena) noexcept;
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Arena* outer_;
  };

  // That of the scope, if it is at home on this stream. Until the first scope in the process it
  // reads no thread-local data.
  static Arena* serving(const oy_stream* stream) noexcept {
    Arena* arena = has_served.load(std::memory_order_relaxed) ? of_this_thread() : nullptr;
    return arena != nullptr && arena->home_.stream == stream ? arena : nullptr;
  }

  // Forgets the plan, unless the last run had these sizes too. Only then does it take memory for
  // the plan, so a single run pays for none, nor do runs whose sizes keep changing.
  void begin(std::vector<int64_t> input_sizes, Home home);
  // Steps are numbered in running order; a run may skip some.
  void enter(uint32_t step) noexcept {
    step_ = step;
    made_in_step_ = 0;
  }
  Grant grant(size_t bytes);
  // After a run that succeeded. What is still alive will never have a place.
  void finish();

  // That the plan needs.
  size_t bytes() const;
  // Of the tensors that had no place in the last run.
  size_t unplanned_bytes() const { return unplanned_bytes_; }

 private:
  struct Slot : PlannedBlock {
    bool is_placed = false;
    bool outlives_run = false;
  };
  struct Live {
    Hold claim;
    uint32_t step;
    uint32_t index;
    size_t begin;  // as PlannedBlock::offset; equal to `end` if it has no place
    size_t end;
  };

  static Arena* of_this_thread() noexcept;
  void note_deaths(uint64_t now);
  void plan();
  void reserve();
  void require_room_for_survivors() const;
  void take_from_shelf() noexcept;
  void forget_plan();

  static constinit inline std::atomic<bool> has_served{false};

  std::vector<int64_t> input_sizes_;
  std::vector<std::vector<Slot>> slots_;  // by step, then in the order of their making
  std::vector<Live> live_;
  Home home_;
  std::vector<size_t> block_sizes_;
  std::vector<Tensor> blocks_;  // undefined until they are reserved
  size_t unplanned_bytes_ = 0;
  uint32_t step_ = 0;
  uint32_t made_in_step_ = 0;
  bool is_stale_ = false;
  bool has_room_ = true;  // else it does without a plan at these sizes
};

}  // namespace opyard::core
