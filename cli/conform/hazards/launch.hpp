// Calls that do not wait for the device.
#pragma once

#include <string>
#include <vector>

#include "cli/conform/hazards/exercises.hpp"

namespace opyard::cli::conform {

using Outputs = std::vector<NamedTensor>;

// A piece with values that no earlier call has had, so that no old result can pass for its own.
struct Take {
  Take(const Repertoire& repertoire, const Piece& piece, uint64_t number);

  const Target& target() const { return piece->subject->target; }

  const Piece* piece;
  Inputs inputs;
};

class Launch {
 public:
  // Copies the arguments to the device, which waits for it.
  explicit Launch(const Take& take);

  // Gives the results and the written arguments, with numbers as tensors on cpu. Gives nothing if
  // the kernel declines, and throws its error.
  Outputs start();

  // The whole storage of each argument that is on the device and is only read.
  std::vector<Tensor> read_storages() const;
  // Moves those arguments to the storages that `move` gives for theirs.
  void move_arguments(const std::function<Tensor(const Tensor&)>& move);
  // Overwrites all that the call has borrowed from the host's memory, and lets go of the rest.
  void withdraw_arguments();

 private:
  const Target* target_;
  std::vector<core::Value> arguments_;
  std::vector<oy_value> lent_;
};

// On cpu.
Outputs fetched(Outputs outputs);

// Whether a reference shows that its new values make a valid call.
bool is_valid(const Take& take);

// What the kernel gives when it is called by itself, on cpu. Nothing if it declines, or fails on a
// call that may be invalid.
Outputs outputs_alone(const Take& take);

// Says how `actual` differs from `alone`, and is empty if they agree.
std::string difference_from(const Outputs& alone, const Outputs& actual, const Take& take,
                            const RuntimeRef& bundled);

// Of the processor's time in all threads, which a busy machine does not stretch.
double seconds_for_call(const Take& take);

// At most `count` pieces from all over the repertoire, the smallest first. The last is its largest.
std::vector<const Piece*> spread_of(const Repertoire& repertoire, size_t count, size_t shift = 0);

}  // namespace opyard::cli::conform
