// Threads that get in each other's way, however few cores there are and however busy those are.
#pragma once

#include <cstddef>
#include <functional>

namespace opyard::cli::conform {

inline constexpr size_t kRacingThreads = 3;

// Runs the body with each number below kRacingThreads, all at once. Throws what the first threw.
void race(const std::function<void(size_t)>& body);

// Runs the body while a timer stops this thread at random instructions and lets the others run.
// The stops come about `seconds` apart. Left to the scheduler, a thread might never be stopped in
// the few instructions that matter.
void run_with_interruptions(double seconds, const std::function<void()>& body);

}  // namespace opyard::cli::conform
