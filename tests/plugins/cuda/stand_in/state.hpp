// What the files of the stand-in's runtime share.
#pragma once

#include <mutex>

#include "tests/plugins/cuda/stand_in/machine.hpp"
#include "tests/plugins/cuda/stand_in/ptx/global_memory.hpp"

namespace opyard::stand_in {

inline constexpr int kDevices = 2;

// Those of an H100, for a block.
inline constexpr size_t kDefaultSharedBytes = size_t{48} << 10U;
inline constexpr size_t kMostSharedBytes = size_t{227} << 10U;

// Never destroyed: a runtime may close while the process exits.
template <class T>
T& lasting() {
  static auto* const instance = new T;
  return *instance;
}

// Guards all state. Work runs with it held.
inline std::unique_lock<std::recursive_mutex> lock_machine() {
  return std::unique_lock(lasting<std::recursive_mutex>());
}

inline ptx::GlobalMemory& global_memory() { return lasting<ptx::GlobalMemory>(); }

int current_device();
// In any other, the runtime's streams are not valid.
bool is_in_primary_context();

// From when its exit handler has run, the stand-in complains of each use.
void unload_at_exit();

// Whether the current device has the memory that a kernel or a library needs to be loaded.
bool has_room_to_load();

// Like enqueue(), but it counts as a copy.
cudaError_t enqueue_copy(cudaStream_t stream, std::function<void()> work);

}  // namespace opyard::stand_in
