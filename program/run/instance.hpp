// One conversation with a program: it shares the weights, and owns the buffers that runs write to.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/support/forks.hpp"
#include "program/run/executable.hpp"
#include "program/run/interpreter.hpp"
#include "program/run/replay.hpp"

namespace opyard::core::graph {

struct RunOptions {
  const char* const* input_names = nullptr;  // as for arrange_inputs()
  Hooks hooks;
};

class Instance {
 public:
  explicit Instance(std::shared_ptr<const Executable> executable);

  // The inputs may be on any device, and the answers are on the program's. None of them shares
  // memory with a weight or a buffer. One that has buffers of its own refuses a second thread.
  std::vector<Value> run(std::span<const oy_value> inputs, const RunOptions& options = {});

  const Executable& executable() const { return *executable_; }
  std::span<const Weight> state() const { return state_; }
  struct ArenaUse {
    size_t bytes = 0;            // kept for the tensors of the next run
    size_t unplanned_bytes = 0;  // of those that the last run allocated, its outputs among them
  };
  // Between runs. Nothing if it has no arena.
  std::optional<ArenaUse> arena_use() const;

 private:
  std::unique_ptr<Arena> take_arena(std::span<const oy_value> arranged);
  std::vector<Value> run_checked(std::span<const oy_value> arranged, const Bindings& symbols,
                                 const Hooks& hooks, Arena* arena) const;
  std::vector<Value> conclude(std::vector<Value> outputs, std::span<const Weight> written) const;

  std::shared_ptr<const Executable> executable_;
  std::vector<Weight> state_;
  std::unique_ptr<Replays> replays_;  // may be null
  TurnMutex running_;
  bool is_in_run_ = false;  // a forked child takes the lock over, but finds this still set
  mutable Mutex mutex_;
  std::vector<std::unique_ptr<Arena>> idle_arenas_;  // each run has one to itself
};

}  // namespace opyard::core::graph
