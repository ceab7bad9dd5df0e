// How much more memory the process may map. OpenMP ends the process when it runs out, and oneDNN
// crashes, so the plugin looks before it calls them.
#pragma once

#include <cstddef>

namespace opyard::cpu {

inline constexpr size_t kMebibyte = size_t{1} << 20U;

// Whether an allocation can fail at all: there is a limit on the address space or on the data, or
// the kernel does not overcommit.
bool is_memory_limited();

bool has_room_for(size_t bytes);

}  // namespace opyard::cpu
