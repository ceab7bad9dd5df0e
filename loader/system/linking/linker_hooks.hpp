// Two moments that dlopen has no hook for. Both are reached through the constructor of a stub: a
// library of a few hundred bytes and no code, which is written to memory and opened.
//
// A process that may not write such a file, or has no /proc, runs the functions all the same, but
// without the lock and after the constructors.
#pragma once

#include <functional>
#include <string>

namespace opyard::loader {

// No other thread loads or unloads a library meanwhile, and this one may. It allocates nothing.
void with_linker_locked(const std::function<void()>& work);

// As dlopen, with a step between relocating the new libraries and running their constructors, when
// no thread can be using them yet. Throws OY_NOT_FOUND with the linker's own words.
void* dlopen_with_pause(const std::string& path, int flags, const std::function<void()>& step);

}  // namespace opyard::loader
