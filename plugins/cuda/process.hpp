// The two states of a process in which CUDA must not be called: as the child of a fork, and once
// exit() has begun to take NVIDIA's libraries down.
#pragma once

namespace opyard::cuda {

// Call it after CUDA has started, and again after each of NVIDIA's other libraries has. Exit
// handlers run last to first, so the plugin then learns of an exit before any of them is gone.
void watch_process();

bool may_use_cuda() noexcept;

// Throws, with the reason and advice, unless may_use_cuda().
void require_cuda();

}  // namespace opyard::cuda
