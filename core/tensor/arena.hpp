// Serves the CPU tensors of a repeated run from one planned block.
//
// It learns sizes and lifetimes by watching a run, so it also holds what kernels allocate for their
// own work, and no kernel needs to know of it. A plan is only ever a guess: a tensor that is larger
// than planned, or whose place is still in use, comes from the heap, and the plan is mended.
#pragma once

#include <atomic>
#include <memory>
#include <opyard/cxx/tensor.hpp>
#include <vector>

#include "core/tensor/placement.hpp"

namespace opyard::core {

// For one thread at a time. Its tensors may go to any thread, and outlive it.
class Arena {
 public:
  // Smaller tensors lie beside their headers.
  static constexpr size_t kLeastBytes = 64;

  // A storage's hold on its place.
  struct Claim;
  static void give_up(void* claim) noexcept;
  struct GiveUp {
    void operator()(Claim* claim) const noexcept { give_up(claim); }
  };
  using Hold = std::unique_ptr<Claim, GiveUp>;
  struct Grant {
    char* data = nullptr;  // null for the heap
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

  // Null outside a scope. Until the first scope in the process it reads no thread-local data.
  static Arena* current() noexcept {
    return has_served.load(std::memory_order_relaxed) ? of_this_thread() : nullptr;
  }

  // Forgets the plan, unless the last run had these sizes too.
  void begin(std::vector<int64_t> input_sizes);
  // Steps are numbered in running order; a run may skip some.
  void enter(uint32_t step) noexcept {
    step_ = step;
    made_in_step_ = 0;
  }
  Grant grant(size_t bytes);
  // Outside the scope, and after a run that succeeded. What is still alive stays on the heap.
  void finish();

  size_t bytes() const { return block_.defined() ? block_.numel() : 0; }
  // Of the tensors that the last run took from the heap.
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
    size_t begin;  // in the block; equal to `end` on the heap
    size_t end;
  };

  static Arena* of_this_thread() noexcept;
  void note_deaths(uint64_t now);
  void plan();

  static constinit inline std::atomic<bool> has_served{false};

  std::vector<int64_t> input_sizes_;
  std::vector<std::vector<Slot>> slots_;  // by step, then in the order of their making
  std::vector<Live> live_;
  Tensor block_;
  size_t unplanned_bytes_ = 0;
  uint32_t step_ = 0;
  uint32_t made_in_step_ = 0;
  bool is_stale_ = false;
};

}  // namespace opyard::core
